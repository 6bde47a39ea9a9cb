"""Hands a call to `shoal.cluster` when its rows are a Dask collection. It never imports Dask."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def on_cluster(module: str, function: str) -> Callable[[Method], Method]:
    """That function gets the method's name, and then its arguments."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def dispatch(self: Any, *arguments: Any, **options: Any) -> Any:
            rows = arguments[0] if arguments else options.get("X", options.get("S"))
            if not type(rows).__module__.startswith("dask"):
                return method(self, *arguments, **options)
            if not arguments:
                arguments = (options.pop("X" if "X" in options else "S"),)
            remote = getattr(import_module(f"shoal.cluster.{module}"), function)
            return remote(method.__name__, self, *arguments, **options)

        return cast(Method, dispatch)

    return decorate

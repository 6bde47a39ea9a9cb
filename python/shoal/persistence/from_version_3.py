"""From format 3 to format 4, in which a schema has `roles` and `meanings`, and a series `noise`."""

import numpy as np

from shoal._checks import State


def migrate(content: State) -> State:
    """The name of the exposure's column moves from the schema's `source` to its `roles`."""
    state = content["state"]
    if "fitted" not in state:
        return content
    fitted = dict(state["fitted"])
    source = fitted["schema"]["source"] and dict(fitted["schema"]["source"])
    exposure = source.pop("exposure", None) if source else None
    if source:
        del source["day_first"]
    roles = {"groups": None, "times": None, "exposure": exposure, "offset": None}
    fitted["schema"] = fitted["schema"] | {
        "source": source,
        "roles": roles,
        "meanings": _meanings(fitted["schema"]),
    }
    fitted.pop("counts_expanded_columns", None)
    if "has_exposure" in fitted:
        fitted |= {"has_offset": False, "intervals": _intervals(fitted.pop("scatter"))}
    if "blend" in fitted:
        fitted["blend"] = blend = fitted["blend"] | {"signs": {}}
        blend["intervals"] = _intervals(blend.pop("scatter"))
    if content["model"] == "SpectralRegressor":
        fitted = _spectral(fitted)
    return content | {"state": state | {"fitted": fitted}}


def _spectral(old: State) -> State:
    """Its shapes are steady, and its trend's wander and drift become a level's and a slope's."""
    fitted, tones, scale = dict(old), old["tones"], old["scale"] or 1.0
    del fitted["alternatives"]
    _, cycles = np.unique(old["cycles"], return_inverse=True)
    ranks = np.argsort(-np.bincount(cycles, (tones[:, 1:] ** 2).sum(axis=1)), kind="stable")
    covariance = np.pad(old["covariance"], (0, 2))
    covariance[-1, -1] = (old["trend_drift"] * old["span"] / scale) ** 2
    noise = {
        **dict.fromkeys(["jitter", "short", "slope", "step", "missed", "zero_scale"], 0.0),
        "white": (old["noise_std"] / scale) ** 2,
        "short_memory": 1.0,
        "level": (fitted.pop("trend_wander") / scale) ** 2,
        "slope_memory": 1e6,
        "drifts": np.zeros((len(tones), 2)),
        "scatters": np.zeros(0),
        "gaps": np.zeros((0, 2)),
        "latest": 1.0,
    }
    more: State = {
        "clock": None,
        "pulses": [],
        "curves": [],
        "noise": noise,
        "covariance": covariance,
    }
    return fitted | more | {"cycles": ranks.argsort()[cycles]}


def _intervals(scatter: State | None) -> State | None:
    return scatter | {"known_group_factor": 1.0} if scatter and "terms" in scatter else scatter


def _meanings(schema: State) -> dict[int, State]:
    """Dates were read in UTC, units were not recorded, and the commands ignored letter case."""
    by_kind: dict[str, State] = {"date": {"zone": "UTC"}, "number": {"unit": None}}
    if schema["source"]:
        by_kind["date"]["day_first"] = schema["source"]["day_first"]
        by_kind["text"] = {"ignores_case": True}
    return {place: by_kind[kind] for place, kind in enumerate(schema["kinds"]) if kind in by_kind}

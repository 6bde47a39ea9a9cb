"""`export` can be imported from here as well as from `shoal`."""

from shoal.exporting import export

__all__ = ["export"]

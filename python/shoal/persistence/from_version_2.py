"""From format 2 to format 3, which differ only in a `SpectralRegressor`'s state."""

import numpy as np

from shoal._checks import State


def migrate(content: State) -> State:
    """Each sinusoid becomes a cycle of its own. The candidates for the strongest are not known."""
    if content["model"] != "SpectralRegressor":
        return content
    state = content["state"]
    n_tones = len(state["fitted"]["tones"])
    fitted = state["fitted"] | {
        "cycles": np.arange(n_tones),
        "harmonics": np.ones(n_tones, int),
        "rivals": None,
        "alternatives": [],
        "groups": None,
        "trend_wander": 0.0,
        "variance_power": None,
    }
    return content | {"state": state | {"fitted": fitted}}

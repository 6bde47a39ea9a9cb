"""The search for hidden units that let a Boltzmann machine learn a truth table.

`separating.py` puts the steps in order. `decision.py` proves whether any hidden unit is needed,
and `search.py` then looks for a small `Cascade` of threshold units.
"""

from shoal.boltzmann.separation.separating import MOST_COLUMNS, MOST_ROWS, Separation, separate

__all__ = ["MOST_COLUMNS", "MOST_ROWS", "Separation", "separate"]

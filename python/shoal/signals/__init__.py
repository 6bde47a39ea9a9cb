"""Cycles in series that may be unevenly sampled: `SpectralRegressor` and `find_periods`.

A *term* is one sinusoid, and a *cycle* is a sum of terms at whole multiples of one frequency. The
*record* is the time from the first point to the last. Inside a fit, time runs from -0.5 to 0.5, so
frequencies are in cycles a record, and a periodogram's peak is about 1 wide. *Deviance* is -2 log
likelihood, up to a constant.

To follow a fit, read `fitting.py`, then `selection.py`, and then the steps that it takes from
`search.py` and `cycles.py`. `survey.py` fits no terms, and only calls `candidates.py`.
"""

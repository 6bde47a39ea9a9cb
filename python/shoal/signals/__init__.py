"""Cycles in series that may be unevenly sampled: `SpectralRegressor` and `find_periods`.

A *term* is one sinusoid, and a *cycle* is a sum of terms at whole multiples of one frequency, with
any *pulses*. The *record* is the time from the first point to the last. Inside a fit, time runs
from -0.5 to 0.5, so frequencies are in cycles a record, and a periodogram's peak is about 1 wide.
The *evidence* is the likelihood with all the parameters integrated out.

Start with `likelihood.py`, the one model. `candidates.py` looks for one cycle in it, and is all
that `survey.py` needs. For `SpectralRegressor`, `selection.py` adds cycles one by one, and
`summary.py` turns the last fit into what `fitted.py` keeps.
"""

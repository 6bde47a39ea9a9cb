"""Kernels for a graphics card, in OpenCL C, and the host code that launches them on plain arrays.

`device.py` finds the card and holds its memory. `network.py` and `annealer.py` each drive the `.cl`
file of their name. Only `device.py` knows PyOpenCL, and it imports that on first use.
"""

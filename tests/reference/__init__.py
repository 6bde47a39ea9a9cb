"""Plain float64 NumPy models, against which the kernels are tested."""

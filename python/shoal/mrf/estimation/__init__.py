"""The parts of a fit that Ising and ordinal models share."""

"""Fits and samples ordinal items. `IsingModel`'s resamples use it too, with two levels."""

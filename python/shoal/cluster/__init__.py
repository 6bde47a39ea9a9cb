"""Fitting and predicting on dask.distributed. Only a Dask collection leads here."""

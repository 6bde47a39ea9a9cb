"""The options of every Dask cluster that the tests start."""

LOCAL_AND_QUIET = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    # Even without a dashboard, Dask would warn if another cluster had its usual port.
    "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    "silence_logs": 50,
}

"""The papers' experiments and the demo, written on the public API.

Each module's `report` is one command: it runs the experiment, prints the results beside the
paper's, and draws them. With `quick`, the run is smaller and takes a few seconds.
"""

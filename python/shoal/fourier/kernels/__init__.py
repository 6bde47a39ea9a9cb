"""The network's passes over a block of rows: thin wrappers of the C++ core, and its slopes."""

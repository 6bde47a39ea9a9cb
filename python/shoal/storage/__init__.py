"""The zip archive, atomic writes and fingerprints. Nothing here knows a model."""

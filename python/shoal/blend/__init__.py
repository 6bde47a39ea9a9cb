"""The blend of an additive model with a few small networks of cosines."""

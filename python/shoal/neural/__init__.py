"""A deep ensemble of small networks of cosines. `member.py` is what the blend sees of it."""

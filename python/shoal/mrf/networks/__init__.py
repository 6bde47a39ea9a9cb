"""What is asked of a fitted network, whether its units are spins or ordinal items."""

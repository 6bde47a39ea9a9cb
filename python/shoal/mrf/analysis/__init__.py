"""What is asked of a fitted network: its check against data, its landscape and its plots."""

"""What is asked of a fitted network: checks, uncertainty, centrality and plots."""

"""From a table's encoded columns to the network's inputs, and the range in which it holds."""

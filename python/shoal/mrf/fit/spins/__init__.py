"""The methods that take binary columns alone, and are fast for them."""

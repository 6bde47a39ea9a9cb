"""C99 that includes no header and calls no library."""

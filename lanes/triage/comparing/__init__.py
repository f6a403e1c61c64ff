"""Compares two compilers, for `compare` and `bisect --slower`."""

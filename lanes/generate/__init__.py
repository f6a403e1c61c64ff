"""Cases that are made from a seed, and campaigns over them."""

"""The commands that show the cache and test it."""

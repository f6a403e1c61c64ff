"""The kind `external`: another harness runs the tests, and each of its results is a cell."""

"""`inv doctor`: which lanes can run, and whether a host can be trusted."""

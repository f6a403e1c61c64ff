"""`inv doctor`: which lanes can run, and whether a box can be trusted."""

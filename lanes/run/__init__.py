"""The run stage: both sides of a cell on the target, as often as a verdict needs."""

"""The judge stage: pure functions from observations to a verdict."""

"""What a kind executes in: the builds and runs of one case, and the oracle's side of it."""

"""The scheduler, an open target, and the context that a kind executes in."""

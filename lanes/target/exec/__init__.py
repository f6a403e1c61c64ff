"""Runs one program of this machine on a target, as if it ran here. `inv exec` and `{exec}` share it."""

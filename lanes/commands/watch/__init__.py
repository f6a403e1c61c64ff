"""The command `lane --watch`."""

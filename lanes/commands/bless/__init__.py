"""The command `bless`."""

"""A private Docker engine and SSH boxes on this machine, for anyone who has neither."""

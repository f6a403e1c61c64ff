"""A private Docker engine and SSH hosts on this machine, for anyone who has neither."""

"""Hosts: this machine, a Docker container or an SSH host."""

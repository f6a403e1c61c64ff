"""The runner: a small C program on the target, and the client that talks to it."""

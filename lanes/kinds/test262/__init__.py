"""Test262, from the user's own checkout: its kind of suite, its profile and its survey."""

"""A profile of what the compiler supports of an API, and the checks that keep it honest."""

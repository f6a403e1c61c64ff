"""Finds a failure again, cuts it down, and tries it on other revisions of the compiler."""

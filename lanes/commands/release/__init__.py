"""Qualifies a release, and keeps a record that can be checked later."""

"""Caches of builds and of oracle results. docs/caches.md says what makes them sound."""

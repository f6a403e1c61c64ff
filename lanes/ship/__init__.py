"""The ship stage: an open host, and where a case's files go on it."""

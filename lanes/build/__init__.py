"""The build stage: from a case's sources to a program for the target."""

"""Saved reducer scripts start `lanes.triage.script`, so that module stays here."""

"""Fixtures that every test file can use."""

import os

import hypothesis

pytest_plugins = ["lab_fixtures"] if os.path.exists(os.path.dirname(__file__) + "/lab_fixtures.py") else []

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
hypothesis.settings.load_profile("seeded")

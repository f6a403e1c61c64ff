"""The discover stage: from a project's suites to its cases."""

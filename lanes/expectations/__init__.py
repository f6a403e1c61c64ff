"""What a project knows to be skipped or broken, and why."""

"""The config stage: from `lanes.toml`, variables and flags to typed records."""

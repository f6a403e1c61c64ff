"""The version of Crosslane."""

VERSION = "0.1.0"

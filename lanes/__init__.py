"""Crosslane: does a compiler's output behave like the reference on every target?"""

__version__ = "0.1.0"

"""Crosslane's tasks, for `inv`. Add your own with `ns.add_task`."""

from lanes.tasks import ns

__all__ = ["ns"]

"""Crosslane's Invoke tasks. A project's `tasks.py` gets them all with `from lanes.tasks import ns`.

Every task in a module of this package is collected, under the module's `NAMESPACE` if it has one.
Each imports the library inside its body, so that listing them stays quick.
"""

import os
from importlib import import_module

from invoke import Collection, Task

from lanes.tasks.guard import guarded


def _collect() -> Collection:
    root = Collection()
    for file in sorted(os.listdir(__path__[0])):
        if file.endswith(".py") and not file.startswith(("_", ".")):
            members = vars(import_module(f"{__name__}.{file[:-3]}"))
            collection = Collection(members["NAMESPACE"]) if "NAMESPACE" in members else root
            for task in (member for member in members.values() if isinstance(member, Task)):
                task.body = guarded(task.body)
                task.auto_shortflags = False  # or -h would mean --host
                collection.add_task(task)
            if collection is not root:
                root.add_collection(collection)
    return root


ns = _collect()

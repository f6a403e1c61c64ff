"""Finds the symbolic links through which a revision's build could reach the user's files."""

import os
import tempfile
from pathlib import Path

from lanes.core.git import git


def outward_links(tree: str | Path, own: str | Path) -> dict[str, str]:
    """The real target of each link in a work tree that leads out of the folder `own`, by the link's name.

    Builds need the temporary folder and the home, so a folder that holds either is left out. So is a device.
    """
    needed = [Path(os.path.realpath(one)) for one in (tempfile.gettempdir(), os.path.expanduser("~"))]
    names = git(tree, "ls-files", "-z", "--cached", "--others", "--directory").split("\0")
    links = {}
    for name in names:
        link = os.path.join(tree, name.rstrip("/"))
        if not (name and os.path.islink(link) and (os.path.isdir(link) or os.path.isfile(link))):
            continue
        target = Path(os.path.realpath(link))
        is_system = target.is_relative_to("/dev") or target.is_relative_to("/proc")
        is_needed = any(folder.is_relative_to(target) for folder in needed)
        if not (is_system or is_needed or target.is_relative_to(own)):
            links[name.rstrip("/")] = str(target)
    return links


def explain_links(links: dict[str, str], said: str) -> str:
    """For a build that was refused a write. It names the links that the build's output does, if any."""
    named = [name for name, target in links.items() if os.path.basename(name) in said or target in said]
    shown = "; ".join(f"{name} is a link to {links[name]}" for name in (named or list(links))[:3])
    return (
        f"{shown}, which is read-only to a revision's build. Have `build` under [bisect] first replace the "
        "link in its clone with a folder, or pass --unconfined to let each revision overwrite what is there."
    )

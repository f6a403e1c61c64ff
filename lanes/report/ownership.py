"""Writes into the folder of `--out`, and clears it of an older run, as far as its manifest allows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lanes.core.disk import PARTIAL_PREFIX
from lanes.core.errors import UsageError
from lanes.report.manifest import Manifest, inside
from lanes.report.manifest import not_ours as not_ours
from lanes.report.signed_release import set_aside_signed_release

REPORT_FILES = ("report.json", "junit.xml", "summary.md", "index.html")
OUTPUTS = "outputs"


def check_replaceable(path: Path) -> None:
    Manifest(path.parent).check([path.name])


def write_own(path: Path, content: bytes | Path) -> None:
    Manifest(path.parent).write(path.name, content)


def subfolder(folder: Path, name: str) -> Path:
    """A folder for a run to write to inside `--out`. It need not exist, and no part of `name` is a link."""
    return inside(folder, f"{name}/any-file").parent


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write to {folder}: {error.strerror}.", "Name another folder with --out."
        ) from None


def remove_old_run(folder: Path, names: Iterable[str] = REPORT_FILES) -> None:
    """Removes an older run, whose pass must not stand for a new run that fails to start or is killed.

    Then it refuses the folder if a file of the user's has one of the names.
    """
    manifest, needed = Manifest(folder), list(names)
    with writing_to(folder):
        set_aside_signed_release(folder)
        outputs = [name for name in manifest.names() if name.startswith(f"{OUTPUTS}/")]
        manifest.remove([*needed, *outputs])
        manifest.check(needed)
        for place in (folder, subfolder(folder, OUTPUTS)):
            for path in place.glob(f"{PARTIAL_PREFIX}*"):
                path.unlink(missing_ok=True)

"""The lab's registry, which serves the base images under their public names, one tag for all platforms."""

import gzip
import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

ADDRESS = "127.0.0.1:5000"  # in the engine's own network namespace

_SETTINGS = {
    "version": "0.1",
    "log": {"level": "error", "accesslog": {"disabled": True}},
    "storage": {"filesystem": {"rootdirectory": "/run/lab/registry"}},
    "http": {"addr": ADDRESS},
}

# For the script of a service. It ends when the registry accepts connections.
SCRIPT = f"""
ip link set lo up
echo '{json.dumps(_SETTINGS)}' >/run/registry.yml
docker-registry serve /run/registry.yml &
until (: </dev/tcp/{ADDRESS.replace(":", "/")}) 2>/dev/null; do kill -0 $!; sleep 0.05; done
"""

_TYPES = "application/vnd.docker"


class Repository:
    """Writes to the registry's storage, since nothing outside its namespace can reach it to push."""

    def __init__(self, storage: Path, name: str) -> None:
        self._root = storage / "docker" / "registry" / "v2"
        self._folder = self._root / "repositories" / name

    def has(self, tag: str) -> bool:
        return self._tag_link(tag).exists()

    def add_image(self, architecture: str, layer: bytes, labels: Mapping[str, str]) -> dict[str, Any]:
        """`architecture` may have a variant, as in arm/v7. Returns the image's entry for `tag`."""
        platform = {"os": "linux"} | dict(
            zip(("architecture", "variant"), architecture.split("/"), strict=False)
        )
        config = {
            **platform,
            "created": "1970-01-01T00:00:00Z",
            "config": {
                "Env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],
                "Cmd": ["/bin/sh"],
                "Labels": labels,
            },
            "rootfs": {"type": "layers", "diff_ids": [_digest(layer)]},
            "history": [{"created": "1970-01-01T00:00:00Z", "created_by": "inv lab.up"}],
        }
        compressed = gzip.compress(layer, compresslevel=1, mtime=0)
        manifest = self._add_manifest(
            "manifest.v2",
            config=self._add("_layers", "container.image.v1+json", json.dumps(config).encode()),
            layers=[self._add("_layers", "image.rootfs.diff.tar.gzip", compressed)],
        )
        return {**manifest, "platform": platform}

    def tag(self, images: list[dict[str, Any]], tags: Iterable[str]) -> None:
        digest = self._add_manifest("manifest.list.v2", manifests=images)["digest"]
        for tag in tags:
            _write(self._tag_link(tag), digest.encode())

    def _tag_link(self, tag: str) -> Path:
        return self._folder / "_manifests" / "tags" / tag / "current" / "link"

    def _add_manifest(self, kind: str, **fields: object) -> dict[str, Any]:
        kind = f"distribution.{kind}+json"
        manifest = {"schemaVersion": 2, "mediaType": f"{_TYPES}.{kind}", **fields}
        return self._add("_manifests/revisions", kind, json.dumps(manifest).encode())

    def _add(self, section: str, kind: str, content: bytes) -> dict[str, Any]:
        digest = _digest(content)
        name = digest.removeprefix("sha256:")
        _write(self._root / "blobs" / "sha256" / name[:2] / name / "data", content)
        _write(self._folder / section / "sha256" / name / "link", digest.encode())
        return {"mediaType": f"{_TYPES}.{kind}", "size": len(content), "digest": digest}


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.replace(path)

"""Checks a host's key. It never prompts and never adds a key, whatever the ssh config says."""

import base64
import os
import re
import shlex
import time
from contextlib import suppress

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from lanes.core.errors import HarnessError
from lanes.hosts.ssh_config import Destination, LoginError, run_openssh, ssh_command
from lanes.hosts.ssh_identities import CERTIFICATE

# With one of these, ssh may refuse a key for a reason that is in no known_hosts file.
_OTHER_RECORDS = ("knownhostscommand", "revokedhostkeys")


class KnownHosts(paramiko.MissingHostKeyPolicy):
    """Looks up through ssh-keygen, which knows hashed names, patterns and revocations."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        host, port = destination.option("hostname"), destination.port
        self._name = destination.option("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}")
        self._known: dict[tuple[str, str], str] = {}  # a key's type and text, and the file that has it
        self._revoked: set[str] = set()
        self._authorities: set[str] = set()
        own = _files(destination.option("userknownhostsfile"))
        self._own_file = own[0] if own and own[0] != os.devnull else ""  # to which ssh adds a new key
        for file in [*own, *_files(destination.option("globalknownhostsfile"))]:
            if os.path.isfile(file):
                self._load(file)

    def _load(self, file: str) -> None:
        found = run_openssh("ssh-keygen", "-F", self._name, "-f", file).stdout.decode(errors="replace")
        for line in found.splitlines():
            match line.split():
                case ["@revoked", _, _, key, *_]:
                    self._revoked.add(key)
                case ["@cert-authority", _, _, key, *_]:
                    self._authorities.add(key)
                case [hosts, kind, key, *_] if hosts[0] not in "#@":
                    self._known[kind, key] = file

    def preferred(self, algorithms: list[str]) -> list[str]:
        """A host has several keys: this order asks for one that can be checked."""
        certificates = [algorithm + CERTIFICATE for algorithm in algorithms] if self._authorities else []
        return sorted([*certificates, *algorithms], key=lambda algorithm: not self._knows(algorithm))

    def _knows(self, algorithm: str) -> bool:
        kind = "ssh-rsa" if algorithm in ("rsa-sha2-256", "rsa-sha2-512") else algorithm
        return any(kind == known for known, _ in self._known)

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        subject = f"The host key of {self._destination}"
        authority = self._authority(key)
        if self._revoked & {key.get_base64(), authority}:
            raise HarnessError(f"{subject} is revoked: {key.fingerprint}.", "Give the host a new key.")
        if (key.get_name(), key.get_base64()) in self._known:
            return
        unknown = f"{subject} is unknown: {key.fingerprint}."
        if any(map(self._destination.option, _OTHER_RECORDS)):
            raise LoginError(f"{unknown} Crosslane reads neither KnownHostsCommand nor RevokedHostKeys.")
        if authority in self._authorities:
            return
        if self._known:
            forget = shlex.join(["ssh-keygen", "-R", self._name, "-f", next(iter(self._known.values()))])
            raise HarnessError(
                f"{subject} has changed to {key.fingerprint}. Someone may be intercepting the connection.",
                f"If you know why it changed, run `{forget}`, then {self._how_to_trust()}.",
            )
        raise LoginError(unknown, f"To trust it, {self._how_to_trust()}.")

    def _authority(self, key: paramiko.PKey) -> str:
        """The key that signed the host's certificate, if it has one that is valid for it now."""
        if not key.public_blob:
            return ""
        line = key.public_blob.key_type.encode() + b" " + base64.b64encode(key.public_blob.key_blob)
        name = self._destination.option("hostkeyalias") or self._destination.option("hostname")
        with suppress(ValueError, InvalidSignature, UnsupportedAlgorithm):
            certificate = serialization.load_ssh_public_identity(line)
            assert isinstance(certificate, serialization.SSHCertificate)
            certificate.verify_cert_signature()
            if (
                certificate.type == serialization.SSHCertificateType.HOST
                and certificate.valid_after <= time.time() < certificate.valid_before
                and os.fsencode(name) in certificate.valid_principals
                and not certificate.critical_options
            ):
                form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
                return certificate.signature_key().public_bytes(*form).split()[1].decode()
        return ""

    def _how_to_trust(self) -> str:
        if not self._own_file:
            return f"give it a UserKnownHostsFile in {self._destination.config} that holds its key"
        is_strict = self._destination.option("stricthostkeychecking") == "true"  # so ssh would not ask
        flags = ["-o", "StrictHostKeyChecking=ask"] if is_strict else []
        if self._destination.option("batchmode") == "yes":
            flags += ["-o", "BatchMode=no"]
        if self._destination.option("controlpath"):  # through a master, ssh would see no key
            flags += ["-S", "none"]
        if self._destination.option("nohostauthenticationforlocalhost") == "yes":
            flags += ["-o", "NoHostAuthenticationForLocalhost=no"]
        return f"run `{ssh_command(self._destination, *flags)}` once and check the fingerprint"


def _files(option: str) -> list[str]:
    """ssh -G joins the files with spaces, which their names may hold too."""
    return [os.path.expanduser(file) for file in re.split(r" +(?=[/~])", option) if file]

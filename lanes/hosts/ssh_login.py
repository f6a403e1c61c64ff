"""Logs in as ssh does, with no prompt: first with nothing, then with each key that the host would take.

paramiko's own login signs with a key before it asks the host about it, so an agent asks its owner about
keys that are of no use, and one that declines ends the connection. The messages are those of RFC 4252.
"""

import queue
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import paramiko
from paramiko import Message
from paramiko.auth_handler import AuthHandler

from lanes.hosts.ssh_config import Destination, LoginError
from lanes.hosts.ssh_identities import CERTIFICATE, Identity, find_identities, key_type, strings

_SERVICE_REQUEST, _SERVICE_ACCEPT = 5, 6
_REQUEST, _FAILURE, _SUCCESS, _BANNER, _KEY_OK = 50, 51, 52, 53, 60


class Login:
    """paramiko's `auth_strategy`."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination

    def authenticate(self, transport: paramiko.Transport) -> None:
        exchange = _Exchange(transport, self._destination.option("user"))
        exchange.begin()
        if exchange.authenticated:
            return
        problem, remedy = f"{self._destination} accepted none of your keys.", ""
        if "publickey" in exchange.methods:
            identities, unusable = find_identities(self._destination)
            try:
                exchange.offer_all(identities)
            except EOFError:
                if not exchange.refusals:  # so it was not for trying too many keys
                    raise
                problem += f" It closed the connection after {exchange.refusals} attempts."
                remedy = "Name the right key with IdentityFile, and set IdentitiesOnly. "
            if exchange.authenticated:
                return
            if unusable:
                problem += f" Locked or unreadable: {', '.join(map(str, unusable))}."
                remedy += "`ssh-add` unlocks a key, and makes a security key usable."
        if exchange.declined:
            problem += f" Declined to sign: {', '.join(exchange.declined)}."
        if others := [method for method in exchange.methods if method != "publickey"]:
            problem += f" It offers {', '.join(others)}, which Crosslane does not use."
        raise LoginError(problem, remedy.strip())


class _Exchange(AuthHandler):
    """The transport's thread only queues the host's replies, so nothing that fails here can end it."""

    def __init__(self, transport: paramiko.Transport, user: str) -> None:
        super().__init__(transport)
        self.username = self._user = user
        self.methods: list[str] = []  # those with which the login can go on
        self.declined: list[str] = []
        self.refusals = 0
        self._partly_in = False
        self._replies: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()
        transport.auth_handler = self

    @property
    def _handler_table(self) -> dict[int, Callable[[Message], None]]:
        kinds = (_SERVICE_ACCEPT, _FAILURE, _SUCCESS, _BANNER, _KEY_OK)
        return {kind: partial(self._receive, kind) for kind in kinds}

    def begin(self) -> None:
        self._ask(bytes([_SERVICE_REQUEST]) + strings("ssh-userauth"))
        self._ask(self._request("none"))
        self.refusals = 0

    def offer_all(self, identities: list[Identity]) -> None:
        untried, refused = list(identities), list[Identity]()
        while untried and "publickey" in self.methods and not self.authenticated:
            identity = untried.pop(0)
            if any(identity.public == other.public for other in refused):
                continue  # the agent and a file have the same key
            before, self._partly_in = self.refusals, False
            self._offer(identity)
            if self._partly_in:  # the host wants a second key, which may be one that it refused as the first
                untried, refused = [*refused, *untried], []
            elif self.refusals > before:
                refused.append(identity)

    def _offer(self, identity: Identity) -> None:
        algorithm = self._algorithm(key_type(identity.public))
        request, key = self._request("publickey"), strings(algorithm, identity.public)
        if self._ask(request + b"\0" + key) != _KEY_OK:
            return
        signed = request + b"\1" + key
        session = strings(self.transport.session_id or b"")
        if signature := identity.sign(session + signed, algorithm.removesuffix(CERTIFICATE)):
            self._ask(signed + strings(signature))
        else:
            self.declined.append(identity.name)

    def _algorithm(self, kind: str) -> str:
        if not kind.startswith("ssh-rsa"):
            return kind
        extensions = self.transport.server_extensions  # type: ignore[attr-defined]
        has_512 = b"rsa-sha2-512" in extensions.get("server-sig-algs", b"")
        return kind.replace("ssh-rsa", "rsa-sha2-512" if has_512 else "rsa-sha2-256")

    def _request(self, method: str) -> bytes:
        return bytes([_REQUEST]) + strings(self._user, "ssh-connection", method)

    def _ask(self, request: bytes) -> int:
        """Sends a message, and returns the kind of the reply. The caller's deadline ends the transport."""
        self.transport._send_message(Message(request))  # type: ignore[attr-defined]
        while self.transport.is_active() or not self._replies.empty():
            with suppress(queue.Empty):
                kind, reply = self._replies.get(timeout=0.1)
                if kind == _FAILURE:
                    self.methods = reply.get_binary().decode(errors="replace").replace(",", " ").split()
                    self._partly_in = reply.get_boolean()
                    self.refusals += 1
                return kind
        raise EOFError

    def _receive(self, kind: int, reply: Message) -> None:
        if kind == _SUCCESS:  # at once, since the next packet may be compressed
            self._parse_userauth_success(reply)  # type: ignore[attr-defined]
        if kind != _BANNER:
            self._replies.put((kind, reply))

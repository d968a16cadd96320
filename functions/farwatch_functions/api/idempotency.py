"""Carrying out a request once: one that is sent again gets the first reply, and changes nothing more."""

import hashlib
import os
import zlib
from collections.abc import Callable
from contextlib import suppress

import msgspec
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError, Conflict
from farwatch.backends.table import ABSENT
from farwatch.fields.problems import FieldProblem, InvalidFields
from farwatch.fields.times import DAY_MS, MINUTE_MS
from farwatch.store.collection import Collection
from farwatch.store.lease import Lease
from farwatch.workspaces.errors import Clash
from farwatch.workspaces.submissions import API_REQUESTS, Submission
from farwatch_functions.api.reply import Reply
from farwatch_functions.api.request import Request

HEADER = "Idempotency-Key"
MAX_KEY_CHARACTERS = 255

_CLAIM_MS = MINUTE_MS
"""Longer than any request runs."""
_MAX_KEPT_BYTES = 250_000
_NONCE_BYTES = 12


class StillRunning(Clash):
    pass


class Seal:
    """Encrypts under secrets that the caller holds and we do not store, so the table alone opens nothing."""

    def __init__(self, *secrets: str) -> None:
        derived = hashlib.sha512("\n".join(secrets).encode()).digest()
        self._cipher, self._hash_key = AESGCM(derived[:32]), derived[32:48]
        self.id = derived[48:].hex()

    def close(self, plain: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, plain, None)

    def open(self, sealed: bytes) -> bytes:
        return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)

    def fingerprint(self, content: bytes) -> bytes:
        return hashlib.blake2b(content, key=self._hash_key, digest_size=16).digest()


class _StoredReply(Struct, array_like=True):
    content: bytes
    status: int | None
    content_type: str
    etag: str | None
    headers: dict[str, str]
    cookies: list[str] = []


class Once:
    """The record of one request. A reply may hold a token and a request a password, so both are sealed."""

    def __init__(
        self,
        backend: Backend,
        kept_in: Collection[Submission],
        parts: tuple[str, ...],
        seal: Seal,
        asked: bytes = b"",
    ) -> None:
        self._backend, self._kept_in, self._parts, self._seal = backend, kept_in, parts, seal
        self._fingerprint = seal.fingerprint(asked)

    def run(self, run: Callable[[], Reply]) -> Reply:
        """Raises `StillRunning`. A request that fails leaves no record, so it can be sent again."""
        # Never taken over, even after the clock is set back: to wait is better than to act twice.
        lease = Lease(self._kept_in, _CLAIM_MS, expires=True)
        try:
            hold = lease.take(self._backend, Submission(self._fingerprint), *self._parts, expect=ABSENT)
        except Conflict:
            if first := self.first_reply():
                return first
            raise StillRunning("the same request has just been sent, and failed: try again") from None
        succeeded = False
        try:
            reply = run()
            succeeded = (reply.status or 200) < 400
            return reply
        finally:
            if succeeded:
                with suppress(BackendError, Conflict):  # An error here would make the caller send it again.
                    self.keep(reply, DAY_MS)
            else:
                hold.give_up()

    def keep(self, reply: Reply, for_ms: int) -> bool:
        """False if the reply is too large, and only the fact of its success was kept."""
        cookies = list(map(str, reply.cookies))
        kept = _StoredReply(
            reply.content(), reply.status, reply.content_type, reply.etag, {**reply.headers}, cookies
        )
        packed = zlib.compress(msgspec.msgpack.encode(kept), 3)
        sealed = self._seal.close(packed) if len(packed) <= _MAX_KEPT_BYTES else b""
        expires_ms = self._backend.clock.now_ms() + for_ms
        self._backend.table.write(
            self._kept_in.put(
                Submission(self._fingerprint, True, sealed), *self._parts, expires_ms=expires_ms
            )
        )
        return bool(sealed)

    def first_reply(self) -> Reply | None:
        """Raises `StillRunning`."""
        if not (first := self._kept_in.get(self._backend, *self._parts)):
            return None
        if first.value.fingerprint != self._fingerprint:
            raise InvalidFields([FieldProblem((HEADER,), "was already used for a different request")])
        if not first.value.done:
            raise StillRunning("the same request was sent before, and is still running: try again")
        if not first.value.sealed_reply:
            raise Clash("the same request succeeded before, and its reply was too large to keep")
        kept = msgspec.msgpack.decode(
            zlib.decompress(self._seal.open(first.value.sealed_reply)), type=_StoredReply
        )
        headers = kept.headers | {"Idempotent-Replayed": "true"}
        return Reply(kept.content or None, kept.status, kept.content_type, kept.etag, headers, kept.cookies)


def by_header(request: Request, run: Callable[[], Reply]) -> Reply:
    """An idempotency key belongs to one credential, and lasts a day."""
    name = request.headers.get(HEADER.lower())
    if not name:
        return run()
    if len(name) > MAX_KEY_CHARACTERS:
        raise InvalidFields([FieldProblem((HEADER,), f"must have at most {MAX_KEY_CHARACTERS} characters")])
    seal = Seal(request.bearer or request.signed_in.secret, name)
    asked = f"{request.method} {request.path}?{request.query_string}\n".encode() + request.content
    return Once(request.backend, API_REQUESTS, (request.actor.workspace, seal.id), seal, asked).run(run)

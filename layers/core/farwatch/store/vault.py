"""Sealed values: AES-256-GCM under a key ring from the key store, bound to their workspace."""

import os
from functools import lru_cache
from typing import Literal

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from farwatch.backends import Backend
from farwatch.fields.errors import BadInput

Purpose = Literal["checks", "channels"]
"""Each has its own ring, so that a probe, which talks to strangers, can never open a channel."""

_FORMAT = b"\x01"
_KEY_ID_BYTES = 4
_NONCE_BYTES = 12
_MAX_KEYS = 40
"""What fits the key store's 4 KB."""
RING_FRESH_MS = 60_000
"""For this long after a rotation, a running process may still seal under the key before."""


class Unreadable(BadInput):
    """The key is gone, or the value was altered."""


class Ring(msgspec.Struct):
    current: str
    keys: dict[str, bytes]


class Vault:
    def __init__(self, backend: Backend, purpose: Purpose) -> None:
        self._backend = backend
        self._purpose = purpose
        self._current = b""
        self._ciphers: dict[bytes, AESGCM] = {}
        self._loaded_ms = -RING_FRESH_MS

    def seal(self, plaintext: bytes, workspace: str) -> bytes:
        self._refresh()
        key_id, nonce = self._current, os.urandom(_NONCE_BYTES)
        return _FORMAT + key_id + nonce + self._ciphers[key_id].encrypt(nonce, plaintext, workspace.encode())

    def open(self, sealed: bytes, workspace: str) -> bytes:
        nonce_at = len(_FORMAT) + _KEY_ID_BYTES
        key_id, nonce = sealed[len(_FORMAT) : nonce_at], sealed[nonce_at : nonce_at + _NONCE_BYTES]
        if key_id not in self._ciphers:
            self._load(create=False)
        try:
            return self._ciphers[key_id].decrypt(nonce, sealed[nonce_at + _NONCE_BYTES :], workspace.encode())
        except (KeyError, InvalidTag, ValueError):
            raise Unreadable(f"a stored secret cannot be opened with the {self._purpose!r} key") from None

    def is_current(self, sealed: bytes) -> bool:
        self._refresh()
        return sealed.startswith(_FORMAT + self._current)

    def reseal(self, sealed: bytes, workspace: str) -> bytes:
        """The same value under the current key, and of the same length."""
        return sealed if self.is_current(sealed) else self.seal(self.open(sealed, workspace), workspace)

    def rotate(self) -> None:
        """Seal under a new key from now on. The others still open.

        The key store has no conditional overwrite, so callers of this and `retire` must take turns.
        """
        # A ring is created as any process would create it, so that no other's first key is overwritten.
        ring = self._load(create=True)
        if len(ring.keys) >= _MAX_KEYS:
            raise BadInput(f"the {self._purpose!r} ring has {_MAX_KEYS} keys: retire the old ones first")
        self._store(_with_new_key(ring.keys))

    def retire(self) -> None:
        """Forget every key but the current one. What is still sealed under them is lost."""
        ring = self._load(create=True)
        self._store(Ring(ring.current, {ring.current: ring.keys[ring.current]}))

    def adopt(self, other: "Vault") -> None:
        """Take the ring of a backup. Our own current key stays, since a running process may seal under it."""
        theirs, ours = other._load(create=False), self._load(create=False)
        if theirs.keys:
            kept = {ours.current: ours.keys[ours.current]} if ours.keys else {}
            self._store(Ring(theirs.current, kept | theirs.keys))

    def old_keys(self) -> int:
        return max(len(self._load(create=False).keys) - 1, 0)

    def _store(self, ring: Ring) -> None:
        self._backend.keys.put(self._purpose, msgspec.json.encode(ring).decode(), overwrite=True)
        self._load(create=False)

    def _refresh(self) -> None:
        if not self._current or self._backend.clock.now_ms() - self._loaded_ms >= RING_FRESH_MS:
            self._load(create=True)

    def _load(self, *, create: bool) -> Ring:
        store = self._backend.keys
        text = store.get(self._purpose)
        if text is None and create:
            store.put(self._purpose, msgspec.json.encode(_with_new_key({})).decode())
            text = store.get(self._purpose)  # Another process may have won the race to create it.
        if text is None:
            return Ring("", {})
        ring = msgspec.json.decode(text, type=Ring)
        self._ciphers = {bytes.fromhex(key_id): AESGCM(key) for key_id, key in ring.keys.items()}
        self._current = bytes.fromhex(ring.current)
        self._loaded_ms = self._backend.clock.now_ms()
        return ring


def _with_new_key(keys: dict[str, bytes]) -> Ring:
    key_id = os.urandom(_KEY_ID_BYTES).hex()
    return Ring(key_id, {**keys, key_id: os.urandom(32)})


@lru_cache(maxsize=8)
def vault(backend: Backend, purpose: Purpose) -> Vault:
    return Vault(backend, purpose)

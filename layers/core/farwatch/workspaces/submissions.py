"""Requests that must be carried out only once, and the replies that they got."""

from msgspec import Struct

from farwatch.store.collection import Collection


class Submission(Struct, omit_defaults=True):
    fingerprint: bytes
    done: bool = False
    sealed_reply: bytes = b""
    """Under a key that only the caller can give, so key rotation does not concern it."""
    until_ms: int = 0
    """Its lease, while it is running."""


API_REQUESTS = Collection(
    "idempotency#{workspace}", "{id}", Submission, "The reply to a request with an idempotency key, for a day"
)
FORMS = Collection("form#{id}", "reply", Submission, "A form's redirect for a day, or its page for 5 minutes")

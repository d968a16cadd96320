"""Whether the disk under `farwatch serve` has room."""

from farwatch.backends import Backend
from farwatch.backends.errors import BackendError

_TRIAL_KEY = "pipeline/trial-write"
_TRIAL_BYTES = 64 * 1024


def disk_error(backend: Backend) -> str | None:
    """A full disk can record nothing about itself, and reads go on working, so only a write shows it."""
    try:
        backend.blobs.put(_TRIAL_KEY, bytes(_TRIAL_BYTES))
    except BackendError as error:
        return str(error)
    return None

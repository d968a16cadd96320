"""Why a recipient did not get a mail."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple


class Refusal(NamedTuple):
    cause: str
    """It has none of the server's own words, which may repeat a password."""
    permanent: bool = False
    """This mail would be refused again, however long we waited."""
    general: bool = False
    """The trouble is with the server or the account, so any other recipient would be refused too."""
    retry_after_s: int = 0
    dropped: bool = False
    """Earlier mail to the address bounced, or was marked as spam."""


def describe_refusals(refusals: Mapping[str, Refusal]) -> str:
    """Addresses that were refused for one reason share it."""
    alike = defaultdict(list)
    for address, refusal in refusals.items():
        alike[refusal.cause].append(address)
    return "; ".join(f"{', '.join(addresses)}: {cause}" for cause, addresses in alike.items())

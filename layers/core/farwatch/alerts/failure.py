"""The error of a delivery."""

from dataclasses import KW_ONLY, dataclass


@dataclass(eq=False)
class Undelivered(Exception):
    """Its text holds no secret, so it never names the channel's URL.

    `permanent` means that this message would be refused again, however long we waited. A mail can end
    differently for each recipient: it `reached` some, and those in `retry_apart` are still to get it.
    """

    cause: str
    _: KW_ONLY
    permanent: bool = False
    retry_after_s: int = 0
    retry_apart: tuple[str, ...] = ()
    reached: bool = False

    @property
    def pauses(self) -> bool:
        """Whether the channel must wait, and then send the whole message again."""
        return not self.permanent and not self.retry_apart

"""The error of a delivery."""


class Undelivered(Exception):
    """Its text holds no secret, so it never names the channel's URL.

    `permanent` means that this message would be refused again, however long we waited. A mail can end
    differently for each recipient: it `reached` some, and those in `retry_apart` are still to get it.
    """

    def __init__(
        self,
        cause: str,
        *,
        permanent: bool = False,
        retry_after_s: int = 0,
        retry_apart: tuple[str, ...] = (),
        reached: bool = False,
    ) -> None:
        super().__init__(cause)
        self.permanent = permanent
        self.retry_after_s = retry_after_s
        self.retry_apart = retry_apart
        self.reached = reached

    @property
    def pauses(self) -> bool:
        """Whether the channel must wait, and then send the whole message again."""
        return not self.permanent and not self.retry_apart

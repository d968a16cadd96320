"""What the pages that change something have in common."""

from collections.abc import Callable

from farwatch.workspaces.errors import Clash, OverLimit, Throttled
from farwatch_functions.api.pages import done
from farwatch_functions.api.pages.wording import sentence
from farwatch_functions.api.reply import Reply


def pressed(back: str, change: Callable[[], object], message: str) -> Reply:
    """For a button that has no form to show a refusal in. The page at `back` says how it went."""
    try:
        change()
    except (Clash, OverLimit, Throttled) as refusal:
        return done(back, sentence(str(refusal)), bad=True)
    return done(back, message)

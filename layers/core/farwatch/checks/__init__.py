"""Running checks: the address guard, the engine, and one module per check type."""

from farwatch import __version__

USER_AGENT = f"Farwatch/{__version__}"

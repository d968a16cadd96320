"""The error for anything that a person got wrong."""


class BadInput(Exception):
    """Its text names the cause, and is safe to show to whoever gave the input."""

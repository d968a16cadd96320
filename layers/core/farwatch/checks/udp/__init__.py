"""The UDP check."""

"""The ping monitor."""

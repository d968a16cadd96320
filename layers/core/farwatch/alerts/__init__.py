"""Routing events to channels, and delivering them in order."""

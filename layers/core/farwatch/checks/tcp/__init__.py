"""The TCP monitor."""

"""The DNS monitor."""

"""The heartbeat monitor."""

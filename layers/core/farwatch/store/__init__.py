"""Typed records in the backend's tables: collections, leases, and retrying a lost race."""

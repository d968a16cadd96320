"""The PostgreSQL check."""

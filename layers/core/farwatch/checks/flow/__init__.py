"""The `flow` monitor: several HTTP requests in a row."""

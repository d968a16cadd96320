"""The safety net, which runs each minute."""

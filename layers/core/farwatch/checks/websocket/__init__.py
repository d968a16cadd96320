"""The WebSocket check."""

"""The Redis check."""

"""What probes are asked to do, and what they hand back. No I/O."""

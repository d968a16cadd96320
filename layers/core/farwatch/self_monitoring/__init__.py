"""Whether Farwatch itself works, and what it has set aside."""

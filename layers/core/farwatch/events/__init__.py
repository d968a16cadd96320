"""Events, and the outbox in which they wait."""

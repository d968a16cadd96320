"""`farwatch doctor --live`: proving a deployment by using it."""

"""What the database checks share."""

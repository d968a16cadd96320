"""The MySQL and MariaDB check."""

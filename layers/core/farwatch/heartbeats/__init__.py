"""Taking a job's pings, and noticing those that do not come. The stored record is in monitors/beats.py."""

"""Sending mail by SMTP or SES, with an outcome for each recipient."""

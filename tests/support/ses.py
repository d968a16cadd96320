"""Event records with the fields that SES's developer guide lists for publishing to SNS."""


def _mail(address, tags):
    return {
        "timestamp": "2027-01-05T00:40:02.012Z",
        "source": "Farwatch <farwatch@example.com>",
        "sourceArn": "arn:aws:ses:eu-central-1:123456789012:identity/example.com",
        "sendingAccountId": "123456789012",
        "messageId": "0107-example-000000",
        "destination": [address],
        "headersTruncated": False,
        "tags": {"ses:configuration-set": ["farwatch-test-mail"], **tags},
    }


def bounce(address, tags, **fields):
    recipient = {"emailAddress": address, "action": "failed", "status": "5.1.1"}
    report = {"bounceType": "Permanent", "bounceSubType": "General", "bouncedRecipients": [recipient]}
    return {"eventType": "Bounce", "bounce": report | fields, "mail": _mail(address, tags)}


def complaint(address, tags, **fields):
    report = {"complainedRecipients": [{"emailAddress": address}], "complaintFeedbackType": "abuse"}
    return {"eventType": "Complaint", "complaint": report | fields, "mail": _mail(address, tags)}

"""What IAM asks of a call, and whether a policy allows it. moto checks neither."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from tests.support.backends import NAMES

_SQS_ACTIONS = {"SendMessageBatch": "SendMessage", "DeleteMessageBatch": "DeleteMessage"}
_TRANSACTION_ACTIONS = {"Put": "PutItem", "Delete": "DeleteItem", "ConditionCheck": "ConditionCheckItem"}


class Need(NamedTuple):
    action: str
    resource: str
    context: tuple = ()
    """Pairs of a condition key and its value."""

    @property
    def summary(self):
        """With a key cut short at its first folder, so that one missing grant is one line."""
        text = f"{self.action} on {self.resource} {dict(self.context).get('s3:prefix', '')}"
        return re.sub(r"(s3:::[^/ ]+[/ ][^/]+/).+", r"\1...", text).strip()


class Permit(NamedTuple):
    """One action on one resource, out of a statement."""

    action: str
    resource: str
    conditions: tuple = ()
    """Pairs of a condition key and the patterns that it must match."""

    def allows(self, need):
        context = dict(need.context)
        return (
            need.action == self.action
            and fnmatchcase(need.resource, self.resource)
            and all(
                key in context and any(fnmatchcase(context[key], pattern) for pattern in patterns)
                for key, patterns in self.conditions
            )
        )

    def __str__(self):
        return f"{self.action} on {self.resource}" + "".join(
            f" where {key} is {' or '.join(patterns)}" for key, patterns in self.conditions
        )


def _listed(value):
    return value if isinstance(value, list) else [value]


def permits(statements):
    return {
        Permit(
            action,
            resource,
            tuple(
                (key, tuple(_listed(patterns)))
                for tests in statement.get("Condition", {}).values()
                for key, patterns in tests.items()
            ),
        )
        for statement in statements
        for action in _listed(statement["Action"])
        for resource in _listed(statement["Resource"])
    }


def needs(call):
    """Includes what the backend goes on to ask when a key is missing, or a reply was lost."""
    arn = f"arn:aws:{call.service.removesuffix('v2')}:{call.region}:{NAMES.account}:"
    given = call.parameters
    match call.service:
        case "dynamodb":
            return _dynamodb(call.operation, given, arn)
        case "s3":
            return _s3(call.operation, given)
        case "sqs":
            action = _SQS_ACTIONS.get(call.operation, call.operation)
            return {Need(f"sqs:{action}", arn + given["QueueUrl"].rpartition("/")[2])}
        case "ssm":
            operations = {call.operation, "GetParameter"}
            return {Need(f"ssm:{operation}", f"{arn}parameter{given['Name']}") for operation in operations}
        case "sns":
            return {Need(f"sns:{call.operation}", given["TopicArn"])}
        case "sesv2":
            sender = given["FromEmailAddress"]
            return {
                Need(f"ses:{action}", arn + resource, (("ses:FromAddress", sender),))
                for action in ("SendEmail", "SendRawEmail")
                for resource in (f"identity/{sender}", "configuration-set/its-default")
            }
    raise NotImplementedError(f"teach tests/support/iam.py what {call.service} {call.operation} needs")


def _dynamodb(operation, given, arn):
    if operation == "TransactWriteItems":
        parts = [
            (_TRANSACTION_ACTIONS[kind], part)
            for item in given["TransactItems"]
            for kind, part in item.items()
        ]
    elif "RequestItems" in given:
        parts = [(operation, {"TableName": table}) for table in given["RequestItems"]]
    else:
        parts = [(operation, given), *([("GetItem", given)] if operation == "PutItem" else [])]
    return {
        Need(
            f"dynamodb:{action}",
            f"{arn}table/{part['TableName']}",
            tuple(
                ("dynamodb:LeadingKeys", part[name]["pk"]["S"]) for name in ("Key", "Item") if name in part
            ),
        )
        for action, part in parts
    }


def _s3(operation, given):
    bucket = f"arn:aws:s3:::{given['Bucket']}"
    listing = Need("s3:ListBucket", bucket, (("s3:prefix", given.get("Key") or given["Prefix"]),))
    if operation == "ListObjectsV2":
        return {listing}
    found = {Need(f"s3:{operation}", f"{bucket}/{given['Key']}")}
    if operation == "GetObject" or "IfNoneMatch" in given:
        found |= {Need("s3:GetObject", f"{bucket}/{given['Key']}"), listing}
    return found

"""Giving a new deployment what goes with a restored table: the keys that sealed it, and the files."""

from dataclasses import replace

from farwatch.backends.aws import open_backend
from farwatch.backends.aws.calls import aws_errors
from farwatch.backends.aws.keys import key_paths
from farwatch.backends.names import Names
from farwatch.backends.parallel import in_parallel
from farwatch.fields.errors import BadInput
from farwatch_infra.account import client


def require_table(names: Names) -> None:
    with aws_errors():
        pages = client("dynamodb", names.home_region).get_paginator("list_tables").paginate()
        if names.table not in pages.search("TableNames"):
            raise BadInput(f"first restore the table under the name {names.table}, in {names.home_region}")


def _keys_in(names: Names, folder: str) -> dict[str, str]:
    with aws_errors():
        pages = client("ssm", names.home_region).get_paginator("get_parameters_by_path")
        return {
            parameter["Name"].removeprefix(folder): parameter["Value"]
            for page in pages.paginate(Path=folder.rstrip("/"), WithDecryption=True)
            for parameter in page["Parameters"]
        }


def complete_keys(names: Names) -> None:
    """Puts back whichever copy of a key is missing. 0.1.0 made no spare copies."""
    copies = {folder: _keys_in(names, folder) for folder in key_paths(names, "")}
    every = {name: value for keys in copies.values() for name, value in keys.items()}
    with aws_errors():
        for folder, present in copies.items():
            for name in every.keys() - present:
                client("ssm", names.home_region).put_parameter(
                    Name=folder + name, Value=every[name], Type="SecureString"
                )


def adopt_keys(names: Names, source: str) -> int:
    """Before any function exists, or one would make keys of its own. Returns how many there are."""
    folder, spare = key_paths(replace(names, deployment=source), "")
    found = _keys_in(names, spare) | _keys_in(names, folder)
    if not found:
        raise BadInput(f"no deployment named {source!r} has keys in {names.home_region}")
    keys = open_backend(names, regions=()).keys
    if taken := [name for name, value in found.items() if keys.get(name) not in (None, value)]:
        raise BadInput(
            f"{names.deployment!r} already has a {taken[0]!r} key of its own: adopt into a new name"
        )
    for name, value in found.items():
        keys.put(name, value)
    return len(found)


def adopt_files(names: Names, source: str) -> int:
    """Copies what the new bucket lacks, so it can be repeated. Returns how many files that was."""
    old = replace(names, deployment=source)
    present = {blob.key for blob in open_backend(names, regions=()).blobs.list("")}
    keys = [blob.key for blob in open_backend(old, regions=()).blobs.list("") if blob.key not in present]
    s3 = client("s3", names.home_region)
    with aws_errors():
        in_parallel(
            lambda key: s3.copy_object(
                Bucket=names.bucket, Key=key, CopySource={"Bucket": old.bucket, "Key": key}
            ),
            keys,
        )
    return len(keys)


def protect_table(names: Names) -> None:
    """A restore drops a table's expiry, backups and protection, and CloudFormation adopts it as it is."""
    dynamodb, table = client("dynamodb", names.home_region), {"TableName": names.table}
    with aws_errors():
        if dynamodb.describe_time_to_live(**table)["TimeToLiveDescription"]["TimeToLiveStatus"] == "DISABLED":
            dynamodb.update_time_to_live(
                **table, TimeToLiveSpecification={"Enabled": True, "AttributeName": "expires"}
            )
        dynamodb.update_continuous_backups(
            **table, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
        )
        if not dynamodb.describe_table(**table)["Table"].get("DeletionProtectionEnabled"):
            dynamodb.update_table(**table, DeletionProtectionEnabled=True)

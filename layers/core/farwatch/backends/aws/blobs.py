"""Blobs, in S3."""

from collections.abc import Iterator
from typing import Any

from botocore.exceptions import ClientError

from farwatch.backends import limits
from farwatch.backends.aws.calls import attempts, aws_errors, error_code, was_resent
from farwatch.backends.aws.clients import Clients
from farwatch.backends.blobs import BlobInfo
from farwatch.backends.errors import BackendError
from farwatch.fields.times import to_ms


class S3Blobs:
    def __init__(self, clients: Clients, bucket: str) -> None:
        self._client = clients.s3
        self._bucket = bucket

    def put(
        self,
        key: str,
        body: bytes,
        *,
        overwrite: bool = True,
        content_type: str = "",
        cache_control: str = "",
    ) -> bool:
        limits.check_blob_key(key)
        given = {
            "IfNoneMatch": "" if overwrite else "*",
            "ContentType": content_type,
            "CacheControl": cache_control,
        }
        options: dict[str, Any] = {name: value for name, value in given.items() if value}
        resent = False
        with aws_errors():
            for _ in attempts():
                try:
                    self._client().put_object(Bucket=self._bucket, Key=key, Body=body, **options)
                    return True
                except ClientError as error:
                    resent = resent or was_resent(error)
                    if error_code(error) == "PreconditionFailed":
                        return resent and self.get(key) == body
                    # A 409 says that another request raced this one, not that the key is taken.
                    if error_code(error) != "ConditionalRequestConflict":
                        raise
        raise BackendError(f"writing {key} kept racing other requests")

    def get(self, key: str) -> bytes | None:
        return self._get(key)

    def get_range(self, key: str, start: int, end: int) -> bytes | None:
        return self._get(key, Range=f"bytes={start}-{end - 1}")

    def _get(self, key: str, **options: Any) -> bytes | None:
        limits.check_blob_key(key)
        with aws_errors():
            try:
                return self._client().get_object(Bucket=self._bucket, Key=key, **options)["Body"].read()
            except ClientError as error:
                if error_code(error) == "NoSuchKey":
                    return None
                # To a role that may list only some prefixes, S3 can report a missing key as forbidden.
                if error_code(error) == "AccessDenied" and all(blob.key != key for blob in self.list(key)):
                    return None
                raise

    def list(self, prefix: str, *, after: str = "") -> Iterator[BlobInfo]:
        start: dict[str, Any] = {"StartAfter": after} if after else {}
        with aws_errors():
            pages = self._client().get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self._bucket, Prefix=prefix, **start):
                for blob in page.get("Contents", []):
                    yield BlobInfo(blob["Key"], blob["Size"], to_ms(blob["LastModified"]))

    def delete(self, key: str) -> None:
        limits.check_blob_key(key)
        with aws_errors():
            self._client().delete_object(Bucket=self._bucket, Key=key)

"""The Redis monitor, which also checks Valkey."""

import shlex
from typing import Literal

from pydantic import Field, field_validator

from farwatch.checks.databases.model import MAX_QUERY_CHARS, DatabaseMonitor
from farwatch.checks.databases.urls import DatabaseUrl

READ_COMMANDS = (
    "PING", "INFO", "ROLE", "DBSIZE", "CLUSTER INFO", "EXISTS", "TYPE", "TTL", "GET", "STRLEN", "HGET",
    "HEXISTS", "HLEN", "LINDEX", "LLEN", "SCARD", "SISMEMBER", "ZCARD", "ZCOUNT", "ZSCORE", "XLEN",
)  # fmt: skip
"""Redis has no read-only session, so only these are sent."""


class RedisMonitor(DatabaseMonitor):
    SCHEMES = {"redis": "never", "rediss": "always", "valkey": "never", "valkeys": "always"}
    PORT = 6379
    PLAIN_COST_S = 0.0003
    PLAIN_BYTES = 450

    type: Literal["redis"] = "redis"
    query: str = Field("PING", max_length=MAX_QUERY_CHARS, description="One command that only reads.")

    @classmethod
    def check_url(cls, url: DatabaseUrl) -> None:
        if url.database and not (url.database.isascii() and url.database.isdigit()):
            raise ValueError("the URL's database must be a number, as in redis://HOST/0")
        if url.tls == "if_offered":
            raise ValueError("Redis cannot offer TLS: use rediss:// with it, and redis:// without")

    @field_validator("query")
    @classmethod
    def _reads(cls, query: str) -> str:
        try:
            words = [word.upper() if word.isascii() else word for word in shlex.split(query)]
        except ValueError:
            raise ValueError("has a quote that is not closed, or ends with a backslash") from None
        if not any(words[: len(allowed)] == allowed for allowed in map(str.split, READ_COMMANDS)):
            raise ValueError(f"must be one of these commands, which only read: {', '.join(READ_COMMANDS)}")
        return query

    @property
    def command(self) -> list[str]:
        return shlex.split(self.query)

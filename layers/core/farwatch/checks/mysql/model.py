"""The MySQL monitor, which also checks MariaDB."""

import re
from typing import Literal

from pydantic import field_validator

from farwatch.checks.databases.model import SqlMonitor


class MysqlMonitor(SqlMonitor):
    SCHEMES = {"mysql": "if_offered", "mariadb": "if_offered"}
    PORT = 3306
    PLAIN_COST_S = 0.001
    PLAIN_BYTES = 1100

    type: Literal["mysql"] = "mysql"

    @field_validator("query")
    @classmethod
    def _writes_no_file(cls, query: str) -> str:
        """A read-only transaction still allows SELECT INTO OUTFILE."""
        if re.search("outfile|dumpfile", query, re.IGNORECASE):
            raise ValueError("cannot have OUTFILE or DUMPFILE in it, because they write a file")
        return query

"""The PostgreSQL monitor."""

from typing import Literal

from farwatch.checks.databases.model import SqlMonitor


class PostgresMonitor(SqlMonitor):
    SCHEMES = {"postgres": "if_offered", "postgresql": "if_offered"}
    PORT = 5432
    PLAIN_COST_S = 0.003
    PLAIN_BYTES = 1300

    type: Literal["postgres"] = "postgres"

"""What an HTTP monitor also watches: its certificate, its DNS answer and its domain."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from farwatch.checks.endpoints import is_address
from farwatch.fields.base import Duration, Model, OrOff, between
from farwatch.fields.urls import Url


def _on_means(default: str) -> BeforeValidator:
    return BeforeValidator(lambda value: default if str(value).lower() in ("true", "on", "yes") else value)


_Every = OrOff[Annotated[Duration, between("1m", "24h")]]


class SubChecks(Model):
    """Each is how often to look, from one location; or `on` or `off`."""

    certificate: Annotated[_Every, _on_means("6h")] = Field(6 * 3600, description="For https URLs.")
    dns: Annotated[_Every, _on_means("1h")] = Field(None, description="Announces a changed address.")
    domain: Annotated[_Every, _on_means("24h")] = Field(None, description="Warns before the domain expires.")

    def intervals_s(self, url: Url) -> dict[str, int]:
        named = not is_address(url.host)
        applies = {"certificate": url.scheme == "https", "dns": named, "domain": named and "." in url.host}
        return {sub_check: round(every) for sub_check, every in self if every and applies[sub_check]}


def sub_check_fields(sub_check: str, url: Url, *, verify_tls: bool, ipv6: bool) -> dict[str, Any]:
    """The monitor that one sub-check amounts to."""
    if sub_check == "certificate":
        return {"type": "tls", "host": url.host, "port": url.port, "verify_tls": verify_tls}
    if sub_check == "dns":
        return {"type": "dns", "host": url.host, "record": "AAAA" if ipv6 else "A"}
    return {"type": "domain", "host": url.host}

"""A public status page, and the incidents that people write on it."""

import re
from collections import Counter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from farwatch.fields.base import Model, Name, OneOrMore, one_line

MAX_COMPONENTS = 200
SLUG = r"[a-z0-9](?:[a-z0-9-]{0,58}[a-z0-9])?"

Impact = Literal["none", "degraded", "down"]
Stage = Literal["investigating", "identified", "monitoring", "resolved"]

_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]")
"""One of these would make the whole feed ill-formed XML."""


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if len(text) > 253 or not re.fullmatch(pattern, text):
            raise ValueError(f"expected {expected}")
        return text

    return AfterValidator(check)


def _prose(text: str) -> str:
    if _UNWRITABLE.search(text := text.replace("\r\n", "\n")):
        raise ValueError("must have no control characters")
    return text


_Lower = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
Slug = Annotated[_Lower, _matching(SLUG, "up to 60 lowercase letters, digits and inner hyphens")]
Color = Annotated[_Lower, _matching("#[0-9a-f]{6}", "a colour such as '#2563eb', in quotes")]
Domain = Annotated[_Lower, _matching(rf"{SLUG}(?:\.{SLUG})+", "a host name such as status.example.com")]
Prose = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000), AfterValidator(_prose)
]
PublicName = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
    AfterValidator(one_line),
    AfterValidator(_prose),
]


class Component(Model):
    monitor: Name = Field(description="The monitor's own name, which the page never shows.")
    name: PublicName = Field(description="What visitors read. Unique on the page.")
    group: PublicName | None = Field(None, description="The heading that it stands under.")


class StatusPage(Model):
    name: PublicName = Field(description="The page's heading. Unique in its workspace.")
    slug: Slug = Field(description="The page is at /status/SLUG/. Unique in the deployment.")
    description: Prose | None = None
    components: tuple[Component, ...] = Field((), max_length=MAX_COMPONENTS)
    color: Color | None = Field(None, description="The brand's colour. It never stands for a state.")
    domain: Domain | None = Field(None, description="A custom domain, for links in the feed and in mail.")
    published: bool = True
    subscriptions: bool = Field(True, description="Visitors may subscribe by email, if mail is set up.")
    mail_outages: bool = Field(True, description="Subscribers also hear of outages that no one wrote up.")
    show_maintenance_names: bool = Field(False, description="Publish the names of maintenance windows.")

    @model_validator(mode="after")
    def _lists_each_once(self) -> Self:
        for field in ("name", "monitor"):
            for value, count in Counter(getattr(each, field) for each in self.components).items():
                if count > 1:
                    raise ValueError(f"{count} components have the {field} {value!r}")
        return self


class NewUpdate(Model):
    stage: Stage = Field(description="`resolved` ends the incident, and any other reopens it.")
    text: Prose = Field(description="Plain text. Line breaks are kept.")
    impact: Impact | None = Field(None, description="From now on. Default: as it was.")
    notify: bool = Field(True, description="Mail it to subscribers.")


class NewNotice(Model):
    title: PublicName
    text: Prose = Field(description="The first update. Plain text; line breaks are kept.")
    stage: Stage = "investigating"
    impact: Impact = Field("degraded", description="Until it is resolved, its components show no better.")
    components: OneOrMore[PublicName] = Field((), max_length=MAX_COMPONENTS, description="By public name.")
    notify: bool = Field(True, description="Mail it to subscribers.")


class Correction(Model):
    text: Prose

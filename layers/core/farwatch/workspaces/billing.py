"""Following Stripe subscriptions. Stripe repeats its events and sends them in any order."""

import hmac
import re
import time
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from farwatch.backends import Backend
from farwatch.backends.table import Require
from farwatch.fields.errors import BadInput
from farwatch.store.collection import Collection, version_of
from farwatch.store.retry import retried
from farwatch.store.vault import vault
from farwatch.workspaces import audit
from farwatch.workspaces.access import Actor
from farwatch.workspaces.audit import PLATFORM
from farwatch.workspaces.errors import Clash, Unauthenticated
from farwatch.workspaces.plan_changes import on_plan, save_plan_change
from farwatch.workspaces.plans import DEFAULT_PLAN, PLANS
from farwatch.workspaces.record import load_workspace

SIGNING_SECRET = Collection("platform", "stripe", bytes, "The Stripe signing secret", sealed={"": "channels"})

_EVENTS = "customer.subscription."
_PAID_FOR = ("active", "trialing", "past_due")
_ENDED = ("canceled", "incomplete_expired")
_TOLERANCE_S = 300


class Terms(Struct):
    status: str
    prices: list[str]


class Subscription(Struct):
    """The latest that is known of one."""

    started_s: int
    as_of_s: int
    terms: Terms
    earlier: Terms | None
    """What the event said that it replaced. None for the first."""
    events: list[str]
    """Ids of those seen in that second."""
    plan: str | None = None


SUBSCRIPTIONS = Collection("subscriptions#{workspace}", "{id}", Subscription, "A Stripe subscription")


class _Price(Struct):
    id: str
    lookup_key: str | None = None


class _Item(Struct):
    price: _Price


class _Items(Struct):
    data: list[_Item]

    def prices(self) -> list[str]:
        return [name for item in self.data for name in (item.price.id, item.price.lookup_key) if name]


class _Object(Struct):
    id: str
    created: int
    status: str
    items: _Items
    metadata: dict[str, str] = {}


class _Previous(Struct):
    status: str | None = None
    items: _Items | None = None


class _Data(Struct):
    object: _Object
    previous_attributes: dict[str, Any] = {}


class _Event(Struct):
    id: str
    type: str
    created: int
    data: msgspec.Raw


def set_signing_secret(backend: Backend, operator: Actor, secret: str | None) -> None:
    """None turns the webhook off."""
    if secret and not PLANS.get(backend, DEFAULT_PLAN):
        raise Clash(f"define the {DEFAULT_PLAN!r} plan first, or whoever cancels would have no limits at all")
    sealed = vault(backend, "channels").seal(secret.encode(), PLATFORM) if secret else None
    backend.table.write(
        SIGNING_SECRET.put(sealed) if sealed else SIGNING_SECRET.delete(),
        audit.entry(backend, operator, "stripe.enabled" if secret else "stripe.disabled"),
    )


def verify(backend: Backend, payload: bytes, signature: str | None) -> None:
    refusal = Unauthenticated("the Stripe-Signature is wrong or old, or the webhook is not turned on")
    if not signature or not (sealed := SIGNING_SECRET.get(backend)):
        raise refusal
    parts = [part.partition("=") for part in signature.split(",")]
    at_s = next((value for name, _, value in parts if name == "t"), "")
    # Stripe signs with the real time. While a secret is being replaced, it sends one v1 for each.
    if not re.fullmatch("[0-9]{1,12}", at_s) or int(at_s) < time.time() - _TOLERANCE_S:
        raise refusal
    secret = vault(backend, "channels").open(sealed.value, PLATFORM)
    expected = hmac.new(secret, f"{at_s}.".encode() + payload, "sha256").hexdigest().encode()
    if not any(name == "v1" and hmac.compare_digest(value.encode(), expected) for name, _, value in parts):
        raise refusal


def apply_event(backend: Backend, payload: bytes) -> str:
    """Takes a verified event, and says what came of it."""
    try:
        event = msgspec.json.decode(payload, type=_Event)
        if not event.type.startswith(_EVENTS):
            return "ignored: not about a subscription"
        data = msgspec.json.decode(event.data, type=_Data)
    except msgspec.DecodeError as error:
        raise BadInput(f"not a Stripe subscription event: {error}") from None
    if not (workspace := data.object.metadata.get("workspace")):
        return "ignored: the subscription has no workspace in its metadata"
    return _apply(backend, workspace, event, data)


def supersedes(new: Subscription, known: Subscription) -> bool:
    """Events are dated in whole seconds. Those of one second are ordered by the terms that they replace."""
    if new.events[0] in known.events or known.terms.status in _ENDED:
        return False
    if new.terms.status in _ENDED or new.as_of_s != known.as_of_s:
        return new.terms.status in _ENDED or new.as_of_s > known.as_of_s
    return new.earlier == known.terms or (new.earlier is not None and known.earlier != new.terms)


@retried
def _apply(backend: Backend, workspace_id: str, event: _Event, data: _Data) -> str:
    workspace = load_workspace(backend, workspace_id)
    if not workspace or workspace.value.deleted_ms:
        return "ignored: there is no such workspace"
    key, new = SUBSCRIPTIONS.key(workspace_id, data.object.id), _subscription(event, data)
    stored = {found.key: found for found in SUBSCRIPTIONS.scan(backend, workspace_id)}
    if known := stored.get(key):
        if not supersedes(new, known.value):
            return "ignored: repeated or out of date"
        new.events += known.value.events[:20] if known.value.as_of_s == new.as_of_s else []
    if new.terms.status in _PAID_FOR:
        new.plan = _plan_for_prices(backend, new.terms.prices)
    before = {key: found.value for key, found in stored.items()}
    paid_for = _plan_paid_for((before | {key: new}).values())
    put = SUBSCRIPTIONS.put(new, workspace_id, data.object.id, expect=version_of(known))
    if paid_for == _plan_paid_for(before.values()):  # A renewal leaves alone what the operator has since set.
        backend.table.write(put, Require(workspace.key, workspace.version))
        return "recorded"
    save_plan_change(backend, "stripe", workspace, on_plan(workspace.value, paid_for), [put])
    return f"the plan is now {paid_for or DEFAULT_PLAN}"


def _subscription(event: _Event, data: _Data) -> Subscription:
    terms = Terms(data.object.status, data.object.items.prices())
    try:
        previous = msgspec.convert(data.previous_attributes, _Previous)
    except msgspec.ValidationError:  # Stripe may give only the parts of an item that changed.
        previous = _Previous(data.previous_attributes.get("status"))
    earlier = Terms(
        previous.status or terms.status, previous.items.prices() if previous.items else terms.prices
    )
    is_first = event.type == f"{_EVENTS}created"
    return Subscription(data.object.created, event.created, terms, None if is_first else earlier, [event.id])


def _plan_for_prices(backend: Backend, prices: list[str]) -> str:
    for plan in PLANS.values(backend):
        if not set(plan.stripe_prices).isdisjoint(prices):
            return plan.name
    # Stripe shows this error and sends the event again later. Meanwhile the customer keeps their plan.
    raise Clash(f"no plan lists any of the prices {', '.join(prices)}")


def _plan_paid_for(subscriptions: Iterable[Subscription]) -> str | None:
    paid = [(each.started_s, each.plan) for each in subscriptions if each.plan]
    return max(paid)[1] if paid else None

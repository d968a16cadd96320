"""What a plan would leave in a state that its author may not intend."""

from collections.abc import Iterator
from functools import cache

import msgspec

from farwatch.alerts.audience import ChannelIndex, hears_outages, unheard_notices_warning
from farwatch.channels.rules import Routing, route_of, rules_of
from farwatch.channels.section import CHANNEL_SECTION
from farwatch.config.audiences import Tagged, audience_warnings
from farwatch.config.plan import Dropping, FilePlan
from farwatch.config.wording import some
from farwatch.escalation.section import POLICY_SECTION
from farwatch.monitors.section import MONITOR_SECTION


def _silent_monitors(plan: FilePlan, channels: ChannelIndex) -> list[str]:
    """Those with no channel and no escalation policy. Whom a policy can reach changes from hour to hour."""
    policies = plan.parts[POLICY_SECTION.key]
    chosen = [(spec.monitors, spec.tags) for spec, *_ in policies.entries]
    chosen += [(held.refers.get(MONITOR_SECTION.key, ()), held.route or ()) for held in policies.kept]
    if any(not names and not tags for names, tags in chosen):
        return []
    by_name, by_tag = ({each for lists in chosen for each in lists[at]} for at in (0, 1))

    @cache
    def is_heard(named: tuple[str, ...] | None, tags: tuple[str, ...]) -> bool:
        routes = channels.covering(named, tags).values()
        return not by_tag.isdisjoint(tags) or any(hears_outages(route, named, tags) for route in routes)

    specs = (spec for spec, *_ in plan.parts[MONITOR_SECTION.key].entries)
    return [
        spec.name for spec in specs if spec.name not in by_name and not is_heard(spec.channels, spec.tags)
    ]


def _tagged(plan: FilePlan) -> Iterator[Tagged]:
    for key, part in plan.parts.items():
        if section := part.section.tags_field and part.section:
            for spec, held, *_ in part.entries:
                path, named = plan.ownership.config.path_of(key, spec.name), vars(spec).get("channels")
                had = held.tags if held else ()
                yield Tagged(
                    section, spec.name, section.tags_in(spec), had, section.refers(spec), path, named
                )
            yield from (Tagged(section, held.name, held.tags, held.tags, held.refers) for held in part.kept)


def plan_warnings(plan: FilePlan, dropping: Dropping) -> Iterator[str]:
    channels, monitors = plan.parts[CHANNEL_SECTION.key], plan.parts[MONITOR_SECTION.key]
    routes = [route_of(spec.name, spec.type, rules_of(spec)) for spec, *_ in channels.entries]
    routes += [msgspec.convert(held.route, Routing) for held in channels.kept if held.route]
    if silent := _silent_monitors(plan, ChannelIndex({route.name: route for route in routes})):
        yield f"no channel would hear of an outage of {some(silent)}"
    if routes and (warning := unheard_notices_warning(routes)):
        yield warning
    yield from audience_warnings(
        list(_tagged(plan)), [tag for held in monitors.dropped for tag in held.tags], routes
    )
    gone = {held.name for held in monitors.dropped}
    if orphans := [
        held.name
        for held in monitors.kept
        if held.paused_by != "file" and gone.intersection(held.refers.get(MONITOR_SECTION.key, ()))
    ]:
        yield f"monitors that depend on one that has left these files: {some(orphans)}"
    owns = plan.ownership.owns
    for part in plan.parts.values():
        left = [held.name for held in part.kept if owns(held.source) and not held.paused_by]
        if left and dropping == "keep":  # Otherwise they were spared, with a warning each.
            yield f"{part.section.key} that came from these files and are no longer in them: {some(left)}"
        foreign = [
            (spec.name, held.source == source)
            for spec, held, source, *_ in part.entries
            if held and not held.pruned_target and plan.ownership.is_foreign(held.source)
        ]
        if shared := [name for name, stays in foreign if stays]:
            yield f"{part.section.key} that another file made, and may change or prune: {some(shared)}"
        if taken := [name for name, stays in foreign if not stays]:
            yield f"{part.section.key} that are taken over from another file: {some(taken)}"

"""The locations of a deployment, and which of them serve a monitor."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from farwatch.backends import LOCAL, Backend
from farwatch.checks.model import CHECKS_V2
from farwatch.locations.abilities import LAMBDA_ABILITIES, local_abilities
from farwatch.locations.health import Health, load_health
from farwatch.locations.names import display_name, is_aws_region, is_self_hosted, owner_of, private_name
from farwatch.locations.nodes import Node, load_nodes

DEFAULT_COUNT = 3


@dataclass(frozen=True)
class Location:
    name: str
    abilities: frozenset[str]
    node: Node | None = None
    """None for a region, and for `local`."""

    def can_run(self, needs: Sequence[str]) -> bool:
        return (not self.node or self.node.working) and self.abilities.issuperset(needs)


@dataclass(frozen=True)
class Directory:
    """Holds every workspace's private locations. Show a workspace only what `visible_to` gives."""

    locations: Mapping[str, Location]
    health: Mapping[str, Health]
    now_ms: int

    def visible_to(self, workspace: str | None) -> dict[str, Location]:
        """By the name that it calls them. Its own hide the platform's. With None, the platform's alone."""
        return {
            display_name(name): location
            for owner in (None, workspace)
            for name, location in self.locations.items()
            if owner_of(name) == owner
        }

    @property
    def platform_health(self) -> dict[str, Health]:
        """Of the locations that the operator answers for, and that are meant to be working."""
        return {
            name: self.health[name]
            for name, location in self.visible_to(None).items()
            if location.can_run(())
        }

    def qualify(self, workspace: str, named: Sequence[str]) -> tuple[str, ...]:
        """The deployment-wide names of the locations that a workspace calls by these names.

        A name such as `office@other` is qualified again, so it cannot match another workspace's node.
        """
        return tuple(
            private
            if (private := private_name(name, workspace)) in self.locations or owner_of(name)
            else name
            for name in named
        )

    def assign(self, named: Sequence[str], needs: Sequence[str]) -> tuple[str, ...]:
        """A monitor's own locations. The default ones stand in for regions and `local`, never for a node."""
        own = tuple(name for name in named if name in self.locations and self.locations[name].can_run(needs))
        if named and (not all(map(is_self_hosted, own)) or all(map(is_self_hosted, named))):
            return own
        able = [name for name, place in self.locations.items() if not place.node and place.can_run(needs)]
        return tuple(dict.fromkeys((*able[:DEFAULT_COUNT], *own)))

    def live(self, own: Sequence[str]) -> tuple[str, ...]:
        """Those that are not stale; or all of them, if every one is."""
        return tuple(name for name in own if not self.health[name].is_stale(self.now_ms)) or tuple(own)

    def objection(self, workspace: str, named: Sequence[str], needs: Sequence[str]) -> str | None:
        """Why a monitor cannot be saved with these locations, if it cannot.

        A node may be named while it is inactive, and before it has said what it can do.
        """
        visible = self.visible_to(workspace)
        for name in named:
            if place := visible.get(name):
                if (lacking := set(needs) - place.abilities) and (not place.node or place.node.vitals):
                    if lacking == {CHECKS_V2}:
                        return f"{name} cannot run this check: its agent is too old, so upgrade it"
                    return f"{name} cannot run this check: it has no {', '.join(sorted(lacking))}"
            elif not (LOCAL in self.locations and is_aws_region(name)):
                close = difflib.get_close_matches(name, visible, n=1)
                hint = f"did you mean {close[0]!r}?" if close else f"there is {', '.join(visible)}"
                return f"this deployment has no location {name!r}; {hint}"
        if any(name in visible for name in named) or self.assign(named, needs):
            return None
        if able := [name for name, place in visible.items() if place.can_run(needs)]:
            return f"no region can run this check: it needs {', '.join(needs)}; name {' or '.join(able[:3])}"
        return f"no location can run this check: it needs {', '.join(needs)}"


def load_directory(backend: Backend) -> Directory:
    locations = {
        name: Location(name, local_abilities() if name == LOCAL else LAMBDA_ABILITIES)
        for name in backend.regions
    }
    nodes = load_nodes(backend)
    for node in nodes:
        abilities = frozenset(node.vitals.abilities if node.vitals else ())
        locations[node.location] = Location(node.location, abilities, node)
    health = load_health(backend, locations)
    for node in nodes:
        health[node.location].seen_ms = node.seen_ms or 0
    return Directory(locations, health, backend.clock.now_ms())


def local_directory() -> Directory:
    """The locations of a new local deployment, for judging a file before any data is opened."""
    return Directory({LOCAL: Location(LOCAL, local_abilities())}, {LOCAL: Health()}, 0)

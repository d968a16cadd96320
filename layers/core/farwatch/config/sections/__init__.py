"""The sections of farwatch.yaml. A new one is a line in `SECTIONS` and a module here, named by its key.

Reading a file needs only the line. The module, which fits `Store`, is imported when a workspace is touched.
Matching, diffs, ordering, pruning, export and the JSON Schema are the same for every section.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, Protocol, cast

from farwatch.fields.base import HIDDEN, Model
from farwatch.fields.problems import FieldProblem, InvalidFields, validate
from farwatch.fields.secrecy import hidden_paths
from farwatch.fields.type_registry import TypeRegistry

if TYPE_CHECKING:
    from farwatch.backends import Backend
    from farwatch.backends.table import Key
    from farwatch.store.collection import Stored
    from farwatch.workspaces.access import Actor, Permission

MAX_ENTRIES_PER_CALL = 500
"""Through the API. Writing so many takes a few dozen transactions, well within its 30 s."""


class Store(Protocol):
    """A section's module. A spec is what the file says, and a record what the table keeps."""

    RECORD: type[Any]
    """Has `name` and `source`. If it has `settings`, those hold the spec's `id` and its references."""
    PERMISSION: "Permission"
    """To change the section."""

    def folder(self, workspace: str) -> "Key":
        """The partition of the workspace's records, and the prefix of their sort keys."""

    def spec_of(self, backend: "Backend", record: Any) -> Model: ...

    def room(self, backend: "Backend", workspace: str) -> int:
        """How many more the workspace may have."""

    def objections(
        self, backend: "Backend", workspace: str, specs: Sequence[Any]
    ) -> list[list[FieldProblem]]:
        """For each spec, why `write` would refuse it. Names that it refers to are judged elsewhere."""

    def write(
        self,
        backend: "Backend",
        actor: "Actor",
        changes: "Sequence[tuple[Stored[Any] | None, Any, str | None]]",
    ) -> None:
        """Save and audit each (record as it was read, spec, source)."""

    def remove(self, backend: "Backend", actor: "Actor", found: "Sequence[Stored[Any]]") -> None: ...


@dataclass(frozen=True)
class Section:
    key: str
    noun: str
    model: str
    """`module:name` of a `Model` that has a `name`, or of a `TypeRegistry` of them."""
    refers: Mapping[str, str] = field(default_factory=dict)
    """Its fields that list names, and the section, this one or an earlier one, that each name is from."""
    limiting: Sequence[str] = ()
    """Its lists that limit what it covers. Left blank, one is refused rather than read as "everything"."""
    removes_first: bool = False
    """Whether pruning comes before writing, to free names and places. Otherwise it comes last of all."""

    @cached_property
    def _model(self) -> TypeRegistry[Model] | type[Model]:
        module, _, name = self.model.partition(":")
        return cast("TypeRegistry[Model] | type[Model]", getattr(import_module(module), name))

    @property
    def family(self) -> TypeRegistry[Model] | None:
        return self._model if isinstance(self._model, TypeRegistry) else None

    @property
    def models(self) -> list[type[Model]]:
        model = self._model
        return [model.model(kind) for kind in model.members] if isinstance(model, TypeRegistry) else [model]

    def model_of(self, fields: Mapping[str, Any]) -> type[Model]:
        model = self._model
        return model.model(model.kind_of(fields)) if isinstance(model, TypeRegistry) else model

    @property
    def store(self) -> Store:
        return cast(Store, import_module(f"{__name__}.{self.key}"))

    def parse(self, fields: Mapping[str, Any]) -> Any:
        """Raises `InvalidFields`."""
        # Copied from a reply, the mask would replace the real secret. What a check expects is never masked.
        masked = [path for path in hidden_paths(fields) if path[0] != "expect"]
        if HIDDEN in str(fields.get("url")):
            masked.append(("url",))
        if masked:
            cause = f"{HIDDEN} only stands for a secret: give its value, or a ${{NAME}}"
            raise InvalidFields([FieldProblem(path, cause) for path in masked])
        model = self._model
        return model.parse(fields) if isinstance(model, TypeRegistry) else validate(model, fields)

    def references(self, spec: Model) -> Iterator[tuple[str, str, str]]:
        """(field, section, name)."""
        for key, section in self.refers.items():
            for name in getattr(spec, key) or ():
                yield key, section, name


SECTIONS = {
    section.key: section
    for section in [
        Section("channels", "channel", "farwatch.channels.model:CHANNEL_TYPES", limiting=("tags", "events")),
        Section(
            "monitors",
            "monitor",
            "farwatch.checks.types:MONITOR_TYPES",
            refers={"channels": "channels", "depends_on": "monitors"},
            limiting=("channels",),
            removes_first=True,
        ),
        Section(
            "maintenance",
            "maintenance window",
            "farwatch.maintenance.model:MaintenanceWindow",
            limiting=("monitors", "tags", "days"),
            refers={"monitors": "monitors"},
        ),
        Section(
            "status_pages",
            "status page",
            "farwatch.status_pages.model:StatusPage",
            refers={"monitors": "monitors"},
        ),
    ]
}
"""In the order in which they are written."""

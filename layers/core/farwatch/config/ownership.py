"""Which of a workspace's entries belong to the files of a plan."""

from dataclasses import dataclass
from functools import cached_property

from farwatch.config.files import MAX_SOURCE_CHARS
from farwatch.config.load import Config

_SERVE = "serve"
"""Followed by a colon and the file's own source, except in data of version 0.1."""


@dataclass(frozen=True)
class Ownership:
    """Of `apply`. An entry that was made by hand has no source, and belongs to no file."""

    config: Config
    adopts: bool = False

    @cached_property
    def sources(self) -> list[str]:
        return list(dict.fromkeys(self.config.sources.values()))

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.sources)

    def source_of(self, section: str, name: str) -> str:
        return self.config.source_of(section, name)

    def owns(self, source: str | None) -> bool:
        return source is not None and (source in self._known or self.config.files.would_list(source))

    def takes(self, source: str | None) -> bool:
        """Whether an entry that a file names becomes that file's."""
        return self.adopts or self.owns(source)

    def is_foreign(self, source: str | None) -> bool:
        """A file that `serve` was started with can be applied to that server too."""
        return source is not None and not (self.owns(source) or self._names_own_file(source))

    def _names_own_file(self, source: str) -> bool:
        return Ownership.owns(self, source.removeprefix(f"{_SERVE}: "))


class ServeOwnership(Ownership):
    """`serve` owns whatever it made, wherever its files were at the time."""

    def source_of(self, section: str, name: str) -> str:
        return f"{_SERVE}: {super().source_of(section, name)}"[:MAX_SOURCE_CHARS]

    def owns(self, source: str | None) -> bool:
        return source is not None and source.partition(": ")[0] == _SERVE

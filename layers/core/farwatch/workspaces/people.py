"""People, and their places in workspaces, as they are stored."""

from secrets import token_hex

from msgspec import Struct, field

from farwatch.backends import Backend
from farwatch.backends.table import ABSENT, Key, Put
from farwatch.store import records
from farwatch.store.collection import Stored
from farwatch.workspaces.access import Actor, Role
from farwatch.workspaces.audit import PLATFORM


def new_id() -> str:
    return token_hex(8)


class Person(Struct, omit_defaults=True):
    id: str
    email: str
    name: str
    password_hash: str
    created_ms: int
    password_stamp: str = field(default_factory=new_id)
    """Changes with the password, which ends every session and reset link made before."""
    operator: bool = False

    def acting(self, workspace: str = PLATFORM, address: str | None = None) -> Actor:
        """Only for the audit log: it has no permissions."""
        return Actor(workspace, self.email, frozenset(), self.id, address=address)


class Member(Struct, omit_defaults=True):
    person: str
    email: str
    role: Role
    joined_ms: int
    stamp: str = field(default_factory=new_id)
    """New at each joining, so that someone's return does not revive their old tokens."""


def person_key(person: str, part: str = "person") -> Key:
    return Key(f"person#{person}", part)


def email_key(email: str) -> Key:
    return Key(f"email#{email}", "person")


def member_key(workspace: str, person: str) -> Key:
    return Key(f"members#{workspace}", person)


def membership_key(person: str, workspace: str) -> Key:
    return person_key(person, f"workspace#{workspace}")


def load_person(backend: Backend, person: str) -> Stored[Person] | None:
    return records.load(backend.table, person_key(person), Person)


def find_person(backend: Backend, email: str) -> Stored[Person] | None:
    found = records.load(backend.table, email_key(email), str)
    return load_person(backend, found.value) if found else None


def list_members(backend: Backend, workspace: str) -> list[Stored[Member]]:
    return [records.decode(item, Member) for item in backend.table.query(f"members#{workspace}")]


def account_writes(person: Person) -> list[Put]:
    return [
        records.put(person_key(person.id), person, ABSENT),
        records.put(email_key(person.email), person.id, ABSENT),
    ]


def joining_writes(workspace: str, person: Person, role: Role, now_ms: int) -> list[Put]:
    return [
        records.put(member_key(workspace, person.id), Member(person.id, person.email, role, now_ms), ABSENT),
        records.put(membership_key(person.id, workspace), workspace),
    ]

import pytest

from farwatch.store.vault import Unreadable, Vault


def test_a_sealed_value_opens_only_for_its_workspace_and_purpose(backend):
    sealed = Vault(backend, "checks").seal(b"hunter2", "acme")
    assert b"hunter2" not in sealed
    assert Vault(backend, "checks").open(sealed, "acme") == b"hunter2"
    for purpose, value, workspace in (
        ("checks", sealed, "other"),
        ("channels", sealed, "acme"),
        ("checks", sealed[:-1], "acme"),
    ):
        with pytest.raises(Unreadable):
            Vault(backend, purpose).open(value, workspace)

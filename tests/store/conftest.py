import pytest

from farwatch.store import collection


@pytest.fixture
def unregistered(monkeypatch):
    """Collections that a test declares are not among the product's."""
    monkeypatch.setattr(collection, "COLLECTIONS", [])

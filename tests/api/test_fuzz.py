"""schemathesis sends every operation in the served document requests that fit it, and some that do not."""

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from farwatch.checks.failure import Failure
from farwatch.checks.guard import Guard
from farwatch_functions.api.openapi import document
from farwatch_functions.api.route_table import all_routes
from tests.api.examples import EXAMPLES, World
from tests.support.api import anonymous, client

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)

SCHEMA = schemathesis.openapi.from_dict(document())
OPERATIONS = [result.ok() for result in SCHEMA.get_all_operations()]


def _refuse(guard, host, addresses):
    raise Failure("blocked_target", "this test allows no address")


def test_the_served_document_is_valid_and_has_every_route(deployment):
    served = anonymous().get("/api/v1/openapi.json").json()
    schemathesis.openapi.from_dict(served).validate()
    operations = [operation for path in served["paths"].values() for operation in path.values()]
    assert len({operation["operationId"] for operation in operations}) == sum(
        route.path.startswith("/api/") for route in all_routes()
    )
    assert [operation["operationId"] for operation in operations if not operation["summary"]] == []


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.label)
def test_no_request_is_answered_with_a_fault(deployment, site, monkeypatch, operation):
    api = client(deployment.backend, session=True, is_operator=True)
    has_input = bool(operation.body or operation.query)
    # A made-up id would be refused before any input was used.
    make = EXAMPLES.get(operation.label) if has_input and operation.path_parameters else None
    real_ids = make(World(deployment, api, site)).path if make else {}
    # A generated target may name any host, and some routes check one at once. None may be dialled.
    monkeypatch.setattr(Guard, "vet", _refuse)

    @given(st.one_of(operation.as_strategy(mode) for mode in GenerationMode))
    @settings(
        max_examples=15 if has_input else 3, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
    )
    def send(case):
        case.path_parameters.update(real_ids)
        sent = case.as_transport_kwargs(base_url=str(api.base_url))
        reply = api.request(
            case.method,
            httpx.URL(sent["url"]),
            params=sent["params"],
            json=sent.get("json"),
            content=sent.get("data") or None,
        )
        assert reply.status_code < 500, (case.as_curl_command(), reply.text)

    send()

"""Our check of the signature, judged by Stripe's own library."""

import pytest
import stripe

from farwatch.workspaces import billing
from farwatch.workspaces.errors import Unauthenticated
from tests.support.api import operator
from tests.support.stripe import SIGNING_SECRET, signed

PAYLOAD = '{"name": "é"}'


def passes(check, refusal):
    try:
        check()
    except refusal:
        return False
    return True


@pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
def test_a_signature_passes_exactly_when_stripes_library_passes_it(deployment, backend):
    api = operator(backend)
    api.put("/api/v1/admin/plans/default", json={})
    api.put("/api/v1/admin/stripe", json={"signing_secret": SIGNING_SECRET}).raise_for_status()
    good, late, old, other_secret, other_payload = (
        each["Stripe-Signature"]
        for each in (
            signed(PAYLOAD),
            signed(PAYLOAD, age_s=200),
            signed(PAYLOAD, age_s=400),
            signed(PAYLOAD, "whsec_other"),
            signed("{}"),
        )
    )
    at, signature = good.split(",")
    accepted = [good, late, f"{at},v1=00,{signature},v0=11", f"{signature},{at}"]
    refused = [
        old,
        other_secret,
        other_payload,
        at,
        signature,
        good.replace("v1", "v0"),
        f"t=x,{signature}",
        ",=",
    ]
    for header in accepted + refused:
        ours = passes(lambda h=header: billing.verify(backend, PAYLOAD.encode(), h), Unauthenticated)
        theirs = passes(
            lambda h=header: stripe.WebhookSignature.verify_header(PAYLOAD, h, SIGNING_SECRET, 300),
            stripe.SignatureVerificationError,
        )
        assert ours == theirs == (header in accepted), header

"""A target's text cannot reverse or hide the text round it, wherever it is shown."""

import json

import pytest

from tests.support.api import client
from tests.support.servers import Reply

pytestmark = pytest.mark.parametrize("backend", ["sqlite"], indirect=True)
TRICKS = "\u202e\u2067\u200f\u200b\x1b\x85"


def test_control_characters_reach_no_alert_reply_or_download(alerting, deployment, site, mail_server):
    site.routes["/"] = Reply(200, json.dumps({"state": f"bad{TRICKS}news"}, ensure_ascii=False).encode())
    deployment.apply(
        [{"name": "shop", "url": site.url(), "expect": {"json": [{"path": "$.state", "equals": "ok"}]}}], []
    )
    for kind in ("webhook", "slack", "email"):
        alerting.channel(kind, kind)
    alerting.run(75)
    api = client(alerting.backend)
    [monitor] = api.get("/api/v1/monitors").json()["items"]
    shown = [
        *(request.body.decode() for request in alerting.receiver.requests),
        mail_server.messages[0].get_content(),
        api.get("/api/v1/incidents").text,
        api.get(f"/api/v1/monitors/{monitor['id']}/checks.csv").text,
    ]
    assert [("news" in text, set(text) & set(TRICKS)) for text in shown] == [(True, set())] * 5

import hmac
import json
import shutil
from base64 import b64encode
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from tests.registry.test_sync import FREEZE, READ, decided_by
from tests.support import eventually
from tests.support.deployment import ADMIN, AUDITOR, SUPPORT, ok


def test_a_rollback_binds_every_replica_and_outlasts_pushes_until_unpinned(remit, replica, repo):
    repo.write("policies/freeze.yaml", FREEZE)
    bad = remit.publish()
    assert decided_by(replica) == ("denied", bad)

    ok(remit.post("/v1/pin", remit.person_token(ADMIN), reason="It denies everything"))

    assert decided_by(replica) == ("succeeded", repo.first)
    assert "pinned" in replica.call("billing:nothing").json()["hint"]
    assert remit.post("/v1/pin", reason="A retry").status_code == 409
    newer = repo.commit()
    synced = replica.run("sync")
    assert (synced.returncode, repo.first in synced.stdout) == (1, True)
    assert "remit unpin" in synced.stdout
    assert newer in remit.run("unpin").stdout
    assert decided_by(replica) == ("denied", newer)
    assert replica.call(*READ).json()["hint"] is None
    assert remit.request("DELETE", "/v1/pin").status_code == 409
    changes = [event["type"] for event in remit.events() if event["type"].startswith("commit.")]
    assert changes == [f"commit.{what}" for what in ("live", "live", "pinned", "unpinned", "live")]


def test_only_an_admin_pins_and_only_what_has_been_live(remit, repo):
    repo.write("policies/typo.yaml", "rules: 1")
    refused, auditor = repo.commit(), remit.person_token(AUDITOR)
    ok(remit.post("/v1/sync"))

    assert remit.post("/v1/pin", commit=refused, reason="Why").status_code == 404
    assert remit.post("/v1/pin", commit="main", reason="Why").status_code == 400
    assert remit.post("/v1/pin", commit=repo.first, reason=" ").status_code == 400
    assert remit.post("/v1/pin", auditor, commit=repo.first, reason="Why").status_code == 403
    assert remit.request("DELETE", "/v1/pin", auditor).status_code == 403
    assert remit.get("/v1/commits", remit.person_token(SUPPORT)).status_code == 403
    assert remit.post("/v1/sync/webhook").status_code == 404


def test_history_says_which_commit_was_live_when(remit, repo):
    second = remit.publish()
    ok(
        remit.post(
            "/v1/pin", remit.person_token(ADMIN), commit=repo.first[:8].upper(), reason="Why"
        )
    )

    page = ok(remit.get("/v1/commits", remit.person_token(AUDITOR), limit=1))

    (now,), (before,) = (
        page["commits"],
        ok(remit.get("/v1/commits", limit=1, before=page["next"]))["commits"],
    )
    assert (now["commit"], now["cause"], now["until"]) == (repo.first, "rollback", None)
    assert (page["people"][now["by"]], page["pin"]["commit"]) == (ADMIN, repo.first)
    assert (before["commit"], before["cause"], before["until"]) == (second, "branch", now["since"])
    assert ok(remit.get("/v1/commits", at="2000-01-01T00:00:00Z"))["commits"] == []
    listed = remit.run("commits", "--at", before["since"]).stdout
    assert (second[:12] in listed, repo.first[:12] in listed) == (True, False)


@pytest.mark.slow
def test_pushes_sync_in_each_hosts_form_and_a_rollback_needs_no_git(deployment):
    repo, secret = deployment.repo, "whsec_" + b64encode(bytes(range(32))).decode()
    deployment.source = repo.folder.as_uri()
    server = deployment.start(REMIT_GIT_WEBHOOK_SECRET=secret)
    body, now = json.dumps({"ref": "refs/heads/main"}), datetime.now(UTC)
    digest = hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()
    standard = {"webhook-id": "1", "webhook-timestamp": str(int(now.timestamp()))}
    signed = [
        {"X-Hub-Signature-256": f"sha256={digest}"},
        {"X-Gitea-Signature": digest},
        standard | {"webhook-signature": "v1,old " + Webhook(secret).sign("1", now, body)},
    ]

    def deliver(headers, content=body):
        return server.request(
            "POST", "/v1/sync/webhook", "none", headers, content=content
        ).status_code

    assert [deliver(headers, body + " ") for headers in signed] == [401] * 3
    assert [deliver(each) for each in ({}, {"X-Gitlab-Token": "é".encode()})] == [401] * 2
    pushes, pushed = [*signed, {"X-Gitlab-Token": secret}], [repo.first]

    def push_once_the_last_is_live():
        if ok(server.get("/v1/commits", limit=1))["commits"][0]["commit"] != pushed[-1]:
            return False
        if not pushes:
            return True
        pushed.append(repo.commit())
        assert deliver(pushes.pop()) == 202
        return False

    eventually(push_once_the_last_is_live, within=29)  # Polls alone would take at least 30 s.

    shutil.rmtree(repo.folder)
    assert server.run("rollback", "--reason", "It denies everything").returncode == 0
    server.stop()
    server = deployment.start()

    assert decided_by(server) == ("succeeded", pushed[-2])
    assert ok(server.post("/v1/sync"))["pin"]["commit"] == pushed[-2]
    unpinned = server.request("DELETE", "/v1/pin")
    assert (unpinned.status_code, decided_by(server)) == (204, ("succeeded", pushed[-2]))

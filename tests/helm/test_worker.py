import json

import pytest

from tests.helm.chart import pod_of, render

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def worker_among(objects):
    (found,) = (
        each
        for each in objects
        if each["kind"] == "Deployment" and each["metadata"]["name"] == "remit-worker"
    )
    return found


def test_there_is_no_worker_unless_asked():
    assert "remit-worker" not in json.dumps(render({}))


def test_a_worker_holds_nothing_of_the_servers_and_gets_none_of_its_traffic():
    objects = render({"worker": {"enabled": True, "image": "registry.example.com/agents:1"}})
    worker = worker_among(objects)
    (container,) = pod_of(worker)["containers"]
    assert "secret" not in json.dumps(pod_of(worker)["volumes"] + container["env"]).lower()
    assert pod_of(worker)["serviceAccountName"] == "remit-worker"
    assert container["image"] == "registry.example.com/agents:1"
    assert container["args"] == "worker --job=worker --at-once=4 --drain=300 --user=remit".split()  # noqa: SIM905
    assert pod_of(worker)["securityContext"]["runAsUser"] == 0
    assert "fsGroup" not in pod_of(worker)["securityContext"]  # It would share the token.
    (service,) = (each for each in objects if each["kind"] == "Service")
    labels = worker["spec"]["template"]["metadata"]["labels"]
    assert not service["spec"]["selector"].items() <= labels.items()


def test_with_no_user_for_agents_a_worker_needs_no_privilege():
    pod = pod_of(worker_among(render({"worker": {"enabled": True, "agentUser": ""}})))
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["containers"][0]["securityContext"]["capabilities"] == {"drop": ["ALL"]}

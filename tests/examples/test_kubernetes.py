"""The read-only connector against a real API server. The test plays the node that has the logs."""

from pathlib import Path

import pytest
from aiohttp import web

from tests.support import eventually
from tests.support.api_server import running_api_server
from tests.support.deployment import ok
from tests.support.kubelet import NODE, running_kubelet

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

RBAC = Path(__file__).parents[2] / "examples" / "kubernetes" / "rbac.yaml"
ENGINEER = "engineer-1@example.com"
HIDDEN = "kept-from-agents"
POD = {"namespace": "shop", "resource": "pods", "name": "checkout-1"}
LOG = {"namespace": "shop", "pod": "checkout-1"}
PODS = {"namespace": "shop", "resource": "pods"}
asked_of_node = []


async def node(request):
    asked_of_node.append((request.path, dict(request.query)))
    return web.Response(text="out of connections\n")


def fill(cluster, namespace, pod):
    spec = {"containers": [{"name": "app", "image": "registry.example.com/app"}]}
    labels, meta = {"app": "checkout"}, {"name": pod, "namespace": namespace}
    template = {"metadata": {"labels": labels}, "spec": spec}
    objects = {
        "api/v1/{}/pods": {"spec": spec | {"nodeName": NODE}},
        "api/v1/{}/secrets": {"stringData": {HIDDEN: HIDDEN}},
        "api/v1/{}/configmaps": {"data": {HIDDEN: HIDDEN}},
        "api/v1/{}/events": {"involvedObject": meta, "type": "Warning", "message": "Probe failed"},
        "apis/apps/v1/{}/deployments": {
            "spec": {"selector": {"matchLabels": labels}, "template": template}
        },
    }
    for path, body in objects.items():
        url = "/" + path.format(f"namespaces/{namespace}")
        ok(cluster.http.post(url, json=body | {"metadata": meta}))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kubernetes")
    with running_api_server(folder) as server, running_kubelet(server, node):
        for namespace in ("remit", "shop", "payroll"):
            server.add_namespace(namespace)
        fill(server, "shop", "checkout-1")
        fill(server, "payroll", HIDDEN)
        applied = server.kubectl("--namespace=", "apply", "-f", RBAC)
        assert applied.returncode == 0, applied.stderr
        yield server


@pytest.fixture(params=["narrow", "all-powerful"])
def call(request, cluster, remit, repo):
    token = cluster.token_of("remit-viewer") if request.param == "narrow" else cluster.admin_token
    remit.deployment.give_secret("KUBERNETES_TOKEN", token)
    remit.deployment.give_secret("KUBERNETES_CA", (cluster.folder / "ca.crt").read_text())
    repo.become("kubernetes")
    repo.replace("connectors/kubernetes.yaml", "${KUBERNETES_URL}", cluster.url)
    remit.publish()
    remit.add_person(ENGINEER, "engineering")
    agent = remit.agent_token(ENGINEER, "investigator")
    asked_of_node.clear()

    def call(action, args):
        answer = remit.call(f"kubernetes:{action}", args, agent)
        assert HIDDEN not in str(answer.json().get("result"))
        return answer.json()

    eventually(lambda: call("get", POD)["status"] == "succeeded")  # RBAC follows in a moment.
    return call


def names(call):
    return [row["cells"][0] for row in call["result"]["rows"]]


def test_it_gets_lists_and_reads_events_and_logs(call):
    assert call("get", POD)["result"]["spec"]["nodeName"] == NODE
    assert names(call("list", PODS)) == ["checkout-1"]
    assert names(call("list", PODS | {"labelSelector": "app=other"})) == []
    assert names(call("list", PODS | {"api": "apis/apps/v1", "resource": "deployments"}))
    warnings = call("events", {"namespace": "shop", "fieldSelector": "type=Warning"})
    assert "Probe failed" in warnings["result"]["rows"][0]["cells"]

    logs = call("logs", LOG | {"tailLines": 5})
    assert logs["result"] == "out of connections\n" and "untrusted" in logs["labels"]
    query = {"limitBytes": "1048576", "tailLines": "5"}
    assert asked_of_node == [("/containerLogs/shop/checkout-1/app", query)]


def test_every_kind_that_it_offers_can_be_listed(call):
    kinds = {
        "api/v1": "pods services endpoints persistentvolumeclaims resourcequotas",
        "apis/apps/v1": "deployments replicasets statefulsets daemonsets",
        "apis/batch/v1": "jobs cronjobs",
    }
    for api, resources in kinds.items():
        for resource in resources.split():
            assert call("list", PODS | {"api": api, "resource": resource})["status"] == "succeeded"


def test_no_argument_reaches_further(call):
    endings = ["/exec", "/attach", "/proxy/x", "/portforward", "%2Fexec", "%252Fexec", "\uff0fexec"]
    endings += ["/../../secrets/checkout-1", "\\..\\x", "?watch=1", "#", ";x", "\n", ":80", " "]
    refused = [("get", POD | {"name": "checkout-1" + ending}) for ending in endings]
    refused += [("logs", LOG | {"pod": "checkout-1" + ending}) for ending in endings]
    refused += [("get", POD | {"name": name}) for name in ("", ".", "..", ["a", "b"], None)]
    for resource in ("secrets", "Secrets", "configmaps", "serviceaccounts", "pods/../secrets"):
        refused += [("list", PODS | {"resource": resource}), ("get", POD | {"resource": resource})]
    for api in ("api/v1/watch", "api/v1/proxy", "api/v1/namespaces/shop/secrets/..", "api"):
        refused += [("list", PODS | {"api": api})]
    for namespace in ("", "..", "shop/../payroll", "shop/secrets", "SHOP", ["shop"]):
        refused += [("list", PODS | {"namespace": namespace})]
    for extra in ("watch", "Watch", "follow", "limitBytes", "includeObject", "_method", "command"):
        refused += [("list", PODS | {extra: True}), ("logs", LOG | {extra: True})]
    for action, args in refused:
        assert call(action, args).get("code") == "invalid_args", args
    for action in ("delete", "patch", "exec"):
        assert call(action, POD)["code"] == "unknown_action"
    assert not asked_of_node


def test_other_namespaces_stay_out_of_sight(call):
    for action, args in (("get", POD), ("list", PODS), ("logs", LOG), ("events", {})):
        assert call(action, args | {"namespace": "payroll"})["rule"] == "only-named-namespaces"
    assert names(call("list", PODS | {"fieldSelector": "metadata.namespace=payroll"})) == []
    smuggled = call("list", PODS | {"labelSelector": "app&watch=true"})
    assert smuggled["status"] == "failed" and smuggled["result"]["code"] == 400


def test_the_token_alone_can_do_no_more(cluster):
    def status(method, path):
        headers = {"Authorization": f"Bearer {cluster.token_of('remit-viewer')}"}
        return cluster.http.request(method, f"/api/v1/{path}", headers=headers).status_code

    pod = "namespaces/shop/pods/checkout-1"
    eventually(lambda: status("GET", pod) == 200)
    paths = ["namespaces/shop/secrets", "namespaces/payroll/pods", "pods", "nodes"]
    paths += [f"{pod}/exec", f"{pod}/attach", "namespaces/shop/pods?watch=true"]
    assert {status("GET", path) for path in paths} == {403}
    assert {status(method, pod) for method in ("DELETE", "PATCH", "PUT")} == {403}

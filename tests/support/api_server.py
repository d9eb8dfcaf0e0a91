"""A real Kubernetes API server, on loopback, with no controllers and no nodes."""

import json
import os
import secrets
import socket
import ssl
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import trustme

from tests.support import eventually
from tests.support.conda import program
from tests.support.deployment import ok


class ApiServer:
    def __init__(self, folder, url, token):
        self.folder, self.url, self.admin_token = folder, url, token
        ca = str(folder / "ca.crt")
        self.http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            verify=ssl.create_default_context(cafile=ca),
            trust_env=False,
            timeout=60,
        )
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
        }
        (folder / "kubeconfig").touch(0o600)
        (folder / "kubeconfig").write_text(json.dumps(config))
        self._env = {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)}

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success

    def kubectl(self, *arguments, feed=None):
        return subprocess.run(
            [program("kubernetes-client", "kubectl"), "-n", "remit", *arguments],
            env=self._env,
            input=json.dumps(feed),
            capture_output=True,
            text=True,
        )

    def create(self, *objects):
        done = self.kubectl("create", "-f", "-", feed=_list_of(objects))
        assert done.returncode == 0, done.stderr

    def get(self, *arguments):
        done = self.kubectl("get", "-o", "json", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def token_of(self, account, namespace="remit"):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return ok(self.http.post(path, json={"spec": {}}))["status"]["token"]

    def patch(self, path, change):
        headers = {"Content-Type": "application/merge-patch+json"}
        return self.http.patch(path, json=change, headers=headers)

    def add_namespace(self, name):
        """With the account that a controller would make."""
        self.http.post("/api/v1/namespaces", json={"metadata": {"name": name}})
        accounts = f"/api/v1/namespaces/{name}/serviceaccounts"
        ok(self.http.post(accounts, json={"metadata": {"name": "default"}}))

    def start_helm(self, *arguments):
        return subprocess.Popen(
            [program("kubernetes-helm", "helm"), "-n", "remit", *map(str, arguments)],
            env=self._env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def _list_of(objects):
    return {"apiVersion": "v1", "kind": "List", "items": objects}


@contextmanager
def running_api_server(folder):
    token, (clients, peers, port) = secrets.token_hex(), _free_ports(3)
    _write_credentials(folder, token)
    etcd = {
        "listen-client-urls": f"http://127.0.0.1:{clients}",
        "advertise-client-urls": f"http://127.0.0.1:{clients}",
        "listen-peer-urls": f"http://127.0.0.1:{peers}",
        "initial-advertise-peer-urls": f"http://127.0.0.1:{peers}",
        "initial-cluster": f"default=http://127.0.0.1:{peers}",
    }
    api = {
        "etcd-servers": f"http://127.0.0.1:{clients}",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",  # It refuses a loopback address.
        "secure-port": port,
        "tls-cert-file": "server.pem",
        "tls-private-key-file": "server.pem",
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://kubernetes.example.com",
        "service-account-key-file": "server.pem",
        "service-account-signing-key-file": "server.pem",
        "service-cluster-ip-range": "10.96.0.0/24",
        "allow-privileged": "true",  # So that it is Pod Security that refuses such a pod.
    }
    with ExitStack() as stack:
        stack.enter_context(_running("etcd", "etcd", etcd, folder))
        process = stack.enter_context(_running("kubernetes-server", "kube-apiserver", api, folder))
        server = ApiServer(folder, f"https://127.0.0.1:{port}", token)
        stack.callback(server.http.close)
        eventually(lambda: process.poll() is not None or server.is_ready(), within=100)
        assert process.poll() is None, (folder / "kube-apiserver.log").read_text()
        yield server


def _write_credentials(folder, token):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.crt")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        folder / "server.pem"
    )
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def _running(package, name, flags, folder):
    command = [program(package, name), *(f"--{flag}={value}" for flag, value in flags.items())]
    with (folder / f"{name}.log").open("wb") as log:
        process = subprocess.Popen(
            command, cwd=folder, env={"PATH": os.defpath}, stdout=log, stderr=log
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()

"""The browser example, with Playwright's MCP server and Chromium, on pages of the test's own."""

import os
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import eventually
from tests.support.chromium import find_or_install

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PLAYWRIGHT_MCP = "@playwright/mcp@0.0.88"
ENGINEER, COLLEAGUE = "engineer-1@example.com", "engineer-2@example.com"
PAGE = """<h1>Prices</h1><img src="{0}/image" alt=""><script>fetch("{0}/script")</script>
<form action="/order"><button>Order</button></form>"""


@contextmanager
def site(host, elsewhere=""):
    """Its address, and the paths that it was asked for."""

    class Pages(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(302 if self.path == "/away" else 200)
            self.send_header("Location", f"{elsewhere}/redirect")
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(PAGE.format(elsewhere).encode())

    asked = []
    with ThreadingHTTPServer((host, 0), Pages) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{host}:{server.server_port}", asked
        server.shutdown()


def start(deployment, url, folder):
    if not (chromium := find_or_install()):
        pytest.skip("The example uses the machine's Chromium")
    subprocess.run(["npm", "install", "--prefix", folder / "npm", PLAYWRIGHT_MCP], check=True)
    repo, connector = deployment.repo, "connectors/browser.yaml"
    repo.become("browser")
    for path in ("policies/browser.yaml", "tests/browser.yaml"):
        repo.write(path, repo.read(path).replace("https://example.com", url))
    repo.replace(connector, "EXCLUDE example.com", "EXCLUDE 127.0.0.1")
    repo.replace(connector, "timeout: 30s", "timeout: 2m")
    if os.geteuid() == 0:
        repo.replace(connector, '"chromiumSandbox": true', '"chromiumSandbox": false')
    repo.commit()
    return deployment.start(
        PATH=f"{folder}/npm/node_modules/.bin{os.pathsep}{os.environ['PATH']}",
        REMIT_VAR_CHROMIUM=chromium,
    )


def test_it_reads_one_site_and_asks_before_it_clicks(deployment, tmp_path):
    with site("127.0.0.2") as (other, leaked), site("127.0.0.1", other) as (url, asked):
        server = start(deployment, url, tmp_path)
        server.add_person(ENGINEER, "engineering")
        token = server.agent_token(ENGINEER, "researcher")

        def call(tool, token=token, **args):
            return server.call(f"browser:browser_{tool}", args, token).json()

        opened = call("navigate", url=f"{url}/prices")
        assert (opened["status"], opened.get("labels")) == ("succeeded", ["untrusted"]), opened
        assert 'heading "Prices"' in call("snapshot")["result"]["content"][0]["text"]
        assert "image" in [block["type"] for block in call("take_screenshot")["result"]["content"]]

        server.add_person(COLLEAGUE, "engineering")
        theirs = call("snapshot", server.agent_token(COLLEAGUE, "researcher"))
        assert "about:blank" in str(theirs["result"]) and "Prices" not in str(theirs["result"])

        click = call("click", target="button")
        assert click["status"] == "pending_approval" and "/order?" not in asked
        server.vote("approve", click["id"], ENGINEER)
        eventually(lambda: server.shown(click["id"])["status"] == "succeeded", within=60)
        assert "/order?" in asked

        for address in (other, f"file://{tmp_path}", "javascript:1"):
            assert call("navigate", url=address)["rule"] == "only-this-site"
        assert "ERR_NAME_NOT_RESOLVED" in str(call("navigate", url=f"{url}/away")["result"])
        assert call("close")["status"] == "succeeded"
        assert leaked == []

"""A large company's directory: its lookups, its changes, and what a full sync costs calls."""

import itertools
import json
import secrets
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from threading import Event
from typing import Any
from urllib.parse import quote, urlsplit

from bench.echo import echo_upstream
from bench.processes import BenchmarkFailed
from bench.remit import remit
from bench.report import Row, at_least, at_most, progress
from bench.wrk import Wrk

PEOPLE, MEMBERS = 50_000, 20_000
SYNC_CONNECTIONS, CALL_CONNECTIONS = 4, 32
_SAMPLES = 200
_CORE = "urn:ietf:params:scim:schemas:core:2.0"
_TOKEN = secrets.token_hex()


class Provider:
    """One connection of an identity provider."""

    def __init__(self, url: str) -> None:
        self._http = HTTPConnection(urlsplit(url).netloc, timeout=120)

    def close(self) -> None:
        self._http.close()

    def send(self, method: str, path: str, body: object = None) -> Any:
        content = None if body is None else json.dumps(body).encode()
        self._http.request(
            method, f"/scim/v2{path}", content, {"Authorization": f"Bearer {_TOKEN}"}
        )
        response = self._http.getresponse()
        answer = response.read()
        if response.status >= 300:
            raise BenchmarkFailed(f"{method} {path} answered {response.status}: {answer[:200]!r}")
        return json.loads(answer or b"null")

    def add_user(self, number: int) -> str:
        user = {
            "schemas": [f"{_CORE}:User"],
            "userName": _address(number),
            "externalId": f"employee-{number}",
            "name": {"givenName": "Staff", "familyName": str(number)},
            "emails": [{"type": "work", "primary": True, "value": _address(number)}],
        }
        return str(self.send("POST", "/Users", user)["id"])

    def look_up(self, number: int, by: str = "userName", expected: int = 1) -> None:
        query = quote(f'{by} eq "{_address(number)}"')
        if self.send("GET", f"/Users?filter={query}")["totalResults"] != expected:
            raise BenchmarkFailed(f"A lookup by {by} did not find {expected}.")

    def change_member(self, group: str, op: str, user: str) -> None:
        operation = {"op": op, "path": "members", "value": [{"value": user}]}
        self.send("PATCH", f"/Groups/{group}", {"Operations": [operation]})


def run(wrk: Wrk) -> Iterator[Row]:
    with echo_upstream() as upstream, remit(upstream, None, {"REMIT_SCIM_TOKEN": _TOKEN}) as ours:
        with closing(Provider(ours.url)) as provider:
            progress(f"  Provisioning {PEOPLE:,} people")
            started = time.perf_counter()
            users = [provider.add_user(number) for number in range(PEOPLE)]
            yield Row("Provisioning, 1 connection", PEOPLE / _since(started), "people/s")
            members = [{"value": user} for user in users[:MEMBERS]]
            body = {"schemas": [f"{_CORE}:Group"], "displayName": "staff", "members": members}
            group = provider.send("POST", "/Groups?excludedAttributes=members", body)["id"]
            yield from _latencies(provider, group, users[MEMBERS:])
        quiet = wrk.measure(ours.call(), CALL_CONNECTIONS).per_second
        with _syncing(ours.url, group) as synced:
            started = time.perf_counter()
            busy = wrk.measure(ours.call(), CALL_CONNECTIONS).per_second
            rate = len(synced) / _since(started)
        yield Row("Calls during a full sync", 100 * busy / quiet, "% of usual", at_least(80))
        yield Row("The sync, while calls saturate the process", rate, "people/s")
        yield Row("Remit with SCIM, resident memory", ours.process.resident_megabytes(), "MB")


def _latencies(provider: Provider, group: str, others: list[str]) -> Iterator[Row]:
    stride, by_email = PEOPLE // _SAMPLES, 'emails[type eq "work"].value'
    requests: dict[str, Callable[[int], object]] = {
        "Lookup by userName": lambda n: provider.look_up(n * stride),
        "Lookup by email": lambda n: provider.look_up(n * stride, by_email),
        "Adding one member": lambda n: provider.change_member(group, "add", others[n]),
        "Removing one member": lambda n: provider.change_member(group, "remove", others[n]),
    }
    for what, request in requests.items():
        times = []
        for number in range(_SAMPLES):
            started = time.perf_counter()
            request(number)
            times.append(1000 * _since(started))
        yield Row(f"{what}, median", statistics.median(times), "ms", at_most(20))
        yield Row(f"{what}, p99", statistics.quantiles(times, n=100)[-1], "ms")


@contextmanager
def _syncing(url: str, group: str) -> Iterator[list[int]]:
    """Looks for, adds and enrols one person after another, as fast as Remit answers."""
    numbers, synced, done = itertools.count(PEOPLE), list[int](), Event()

    def sync() -> None:
        with closing(Provider(url)) as provider:
            while not done.is_set():
                provider.look_up(number := next(numbers), expected=0)
                provider.change_member(group, "add", provider.add_user(number))
                synced.append(number)

    with ThreadPoolExecutor(SYNC_CONNECTIONS) as pool:
        running = [pool.submit(sync) for _ in range(SYNC_CONNECTIONS)]
        try:
            yield synced
        finally:
            done.set()
        for each in running:
            each.result()


def _address(number: int) -> str:
    return f"staff-{number}@example.com"


def _since(started: float) -> float:
    return time.perf_counter() - started

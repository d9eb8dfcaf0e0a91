"""How long the command line and a server take to start."""

import statistics
import time
from collections.abc import Iterator

from bench.echo import echo_upstream
from bench.remit import remit
from bench.report import Row, at_most
from bench.wrk import Wrk

_SAMPLES = 9


def run(wrk: Wrk) -> Iterator[Row]:
    with echo_upstream() as upstream:
        started = time.perf_counter()
        with remit(upstream) as server:
            # With making the repo and the private cluster, migrating, and adding one person.
            yield Row("First start, 1,000 rules", time.perf_counter() - started, "s", at_most(4))
            times = []
            for _ in range(_SAMPLES):
                started = time.perf_counter()
                server.command("--help")
                times.append(time.perf_counter() - started)
            yield Row("remit --help, median", statistics.median(times), "s", at_most(0.2))

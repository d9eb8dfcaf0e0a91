"""The same governed write for one person, and for 10,000 in turn, each with their own token."""

from collections.abc import Iterator

from bench.echo import echo_upstream
from bench.people import add_people, tokens_for
from bench.remit import remit
from bench.report import Row, at_least, at_most
from bench.scenarios.calls import CONNECTIONS, MOST_MEGABYTES
from bench.wrk import Wrk

PEOPLE = 10_000


def run(wrk: Wrk) -> Iterator[Row]:
    with echo_upstream() as upstream, remit(upstream) as ours:
        emails = add_people(ours, PEOPLE)
        one = wrk.measure(ours.call(), CONNECTIONS)
        yield Row("One person", one.per_second, "calls/s")
        # With no warm-up: each token's signature is checked within the measurement.
        many = wrk.load(ours.call(tokens=tokens_for(ours, emails)), CONNECTIONS)
        yield Row(f"{PEOPLE:,} people, with new tokens", many.per_second, "calls/s")
        yield Row("Against one person", many.per_second / one.per_second, "x", at_least(0.8))
        yield Row(
            "Resident memory", ours.process.resident_megabytes(), "MB", at_most(MOST_MEGABYTES)
        )

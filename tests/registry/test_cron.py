"""Slots across changes of the clock, against a reading of the dial at every quarter of an hour."""

from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.work.cron import Cron, TimeOfDay, Zone

QUARTER = timedelta(minutes=15)
CHANGES = [  # At night, at midnight, by half an hour, by two hours, and by a whole day.
    ("Europe/Berlin", "2027-03-28"),
    ("Europe/Berlin", "2027-10-31"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("America/Havana", "2024-03-10"),
    ("America/Havana", "2024-11-03"),
    ("America/Santiago", "2024-04-07"),
    ("America/Santiago", "2024-09-08"),
    ("Australia/Lord_Howe", "2024-04-07"),
    ("Australia/Lord_Howe", "2024-10-06"),
    ("Antarctica/Troll", "2024-03-31"),
    ("Antarctica/Troll", "2024-10-27"),
    ("Pacific/Apia", "2011-12-30"),
]
MINUTES = st.none() | st.sets(st.sampled_from([0, 15, 30, 45]), min_size=1)
HOURS = st.none() | st.sets(st.sampled_from([0, 1, 2, 3, 4, 12, 23]), min_size=1)
WEEKDAYS = st.none() | st.sets(st.sampled_from([0, 1, 5, 6]), min_size=1)


def by_the_dial(minutes, hours, weekdays, zone, start, end):
    """A fixed time is due once the dial reaches or passes it; a wildcard, when it shows it."""

    def matches(dial):
        fields = (dial.minute, minutes), (dial.hour, hours), (dial.isoweekday() % 7, weekdays)
        return all(wanted is None or value in wanted for value, wanted in fields)

    instant, reached = start, start.astimezone(zone).replace(tzinfo=None)
    while (instant := instant + QUARTER) <= end:
        dial = instant.astimezone(zone).replace(tzinfo=None)
        passed = [reached + QUARTER * n for n in range(1, (dial - reached) // QUARTER + 1)]
        reached = max(reached, dial)
        if any(map(matches, passed if minutes and hours else [dial])):
            yield instant


@settings(max_examples=600)
@given(st.sampled_from(CHANGES), MINUTES, HOURS, WEEKDAYS, st.integers(0, 3 * 24 * 60))
def test_slots_are_right_from_wherever_one_starts(change, minutes, hours, weekdays, offset):
    zone, day = change
    start = datetime.fromisoformat(day).replace(tzinfo=UTC) - timedelta(days=2)
    after, end = start + timedelta(minutes=offset), start + timedelta(days=4)
    fields = [",".join(map(str, each)) if each else "*" for each in (minutes, hours, weekdays)]
    cron = Cron.parse("{} {} * * {}".format(*fields if minutes else ("*/15", *fields[1:])))
    wanted = by_the_dial(minutes, hours, weekdays, ZoneInfo(zone), start, end)

    slots = takewhile(lambda slot: slot <= end, cron.slots_after(after, Zone(zone)))

    assert list(slots) == [slot for slot in wanted if slot > after]


@pytest.mark.parametrize(
    ("cron", "after", "slots"),
    [
        ("30 2 * * *", "03-27T12:00", ["03-28T01:00", "03-29T00:30"]),  # Skipped: at 03:00.
        ("30 2 * * *", "10-30T12:00", ["10-31T00:30", "11-01T01:30"]),  # Twice: the first only.
        ("30 2 * * *", "10-31T01:10", ["11-01T01:30", "11-02T01:30"]),  # From within the second.
        ("30 * * * *", "10-31T00:00", ["10-31T00:30", "10-31T01:30"]),  # Hourly stays hourly.
    ],
)
def test_berlin(cron, after, slots):
    instant, *wanted = (datetime.fromisoformat(f"2027-{each}Z") for each in (after, *slots))
    assert list(islice(Cron.parse(cron).slots_after(instant, Zone("Europe/Berlin")), 2)) == wanted


def test_morning_is_by_the_local_clock():
    night = datetime.fromisoformat("2027-03-27T22:00+01:00")
    morning = TimeOfDay.parse("9:00").next_after(night, Zone.parse("europe/berlin"))
    assert morning == datetime.fromisoformat("2027-03-28T09:00+02:00")

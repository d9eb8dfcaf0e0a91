import pytest

from registry.documents import Document
from registry.golden_sets import GoldenCase
from review.evals.drafting import draft_case

TASK = {"state": "completed", "goal": "g", "inputs": [], "acceptance": [], "outputs_expected": []}


@pytest.mark.parametrize(
    ("initiator", "expected"),
    [
        ({"kind": "person", "id": "p", "origin": "person"}, None),
        ({"kind": "schedule", "id": "nightly", "origin": "schedule"}, ("schedule", "nightly")),
        ({"kind": "agent", "id": "a", "origin": "event", "origin_id": "hook"}, ("event", "hook")),
    ],
)
def test_a_recorded_case_is_started_as_its_task_was(initiator, expected):
    text = "cases:\n" + draft_case("n", TASK | {"initiator": initiator}, [], [])
    (case,) = Document("case", text.encode()).decode(dict[str, list[GoldenCase]])["cases"]
    assert (case.unattended and (case.unattended.kind, case.unattended.id)) == expected

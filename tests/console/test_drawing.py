from itertools import combinations
from types import SimpleNamespace

from hypothesis import given, settings
from hypothesis import strategies as st

from console.tasks.drawing import HEIGHT, WIDTH, draw
from tasks.board.views import Edge, Graph

PAIRS = st.sets(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=30)


def drawn(pairs, parents=()):
    tasks = [SimpleNamespace(id=str(n), parent=dict(parents).get(n)) for n in range(12)]
    return draw(Graph(tasks, [Edge(str(a), str(b)) for a, b in sorted(pairs)], {}, True))


@given(PAIRS)
@settings(derandomize=True, max_examples=50, deadline=None)
def test_a_task_stands_right_of_what_it_needs_and_nothing_overlaps(pairs):
    pairs = {(a, b) for a, b in pairs if a > b}
    drawing = drawn(pairs)
    boxes = {int(box.task.id): box for box in drawing.boxes}
    assert all(boxes[a].x > boxes[b].x + WIDTH for a, b in pairs)
    assert {(box.number, n) for box in drawing.boxes for n in box.needs} == {
        (boxes[a].number, boxes[b].number) for a, b in pairs
    }
    assert all(a.x != b.x or abs(a.y - b.y) > HEIGHT for a, b in combinations(drawing.boxes, 2))
    for lane in (line for line in drawing.lines if not line.is_last):
        y, end = map(int, lane.path.rpartition(" ")[2].split("H"))
        assert not any(b.x + WIDTH == end and b.y <= y <= b.y + HEIGHT for b in drawing.boxes)


def test_a_cycle_through_an_ended_subtask_is_still_drawn():
    assert len(drawn({(1, 2), (2, 0)}, parents={1: "0"}).lines) == 2

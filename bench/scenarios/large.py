"""Large arguments, echoed as large results: what they cost, and what they cost other calls."""

import random
import string
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench import governance
from bench.echo import ARGS, INPUT_SCHEMA, echo_upstream
from bench.remit import remit
from bench.report import Row, at_most
from bench.wrk import Wrk

SMALLER, LARGER = 100_000, 1_000_000  # Bytes.
_ITEM_BYTES = 54


def run(wrk: Wrk) -> Iterator[Row]:
    shapes: dict[str, Callable[[int], dict[str, object]]] = {"one text": _text, "a list": _items}
    with echo_upstream() as upstream, remit(upstream, _taking_items(upstream)) as ours:
        yield Row("A small call alone, p99", wrk.measure(ours.call(), connections=1).p99_ms, "ms")
        for shape, make in shapes.items():
            smaller = wrk.measure(ours.call(args=make(SMALLER)), connections=1).median_ms
            larger = wrk.measure(large := ours.call(args=make(LARGER)), connections=1).median_ms
            yield Row(f"100 kB each way, {shape}, median", smaller, "ms")
            yield Row(f"1 MB each way, {shape}, median", larger, "ms")
            yield Row("Ten times the size takes", larger / smaller, "x", at_most(12))
            with ThreadPoolExecutor() as pool:
                beside = pool.submit(wrk.load, large, connections=1)
                small = wrk.load(ours.call(), connections=1)
                beside.result()
            yield Row("A small call beside those, median", small.median_ms, "ms")
            yield Row("A small call beside those, p99", small.p99_ms, "ms", at_most(50))


def _text(size: int) -> dict[str, object]:
    letters = random.Random(size).choices(string.ascii_letters + "   ,.", k=size)
    return {**ARGS, "text": "".join(letters)}


def _items(size: int) -> dict[str, object]:
    numbers = random.Random(size).sample(range(10**6, 10**7), size // _ITEM_BYTES)
    return {**ARGS, "items": [{"sku": f"S-{n}", "count": n % 9, "price": n / 100} for n in numbers]}


def _taking_items(upstream: str) -> governance.Files:
    connector: Any = governance.standard_files(upstream)["connectors/echo.yaml"]
    schema: Any = INPUT_SCHEMA
    item = {"type": "object", "required": ["sku"], "properties": {"count": {"type": "integer"}}}
    properties = schema["properties"] | {"items": {"type": "array", "items": item}}
    name = governance.ACTION.partition(":")[2]
    connector["actions"][name] = connector["actions"][name] | {
        "input": schema | {"properties": properties}
    }
    return {"connectors/echo.yaml": connector}

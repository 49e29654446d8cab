"""Timing, peak memory and tables for the benchmarks."""

import os
import platform
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from time import perf_counter
from typing import Any

#: Set by `run.py --smoke`, which only shows that the scripts run.
SMOKE = "BENCHMARK_SMOKE" in os.environ


def capped(rows: int) -> int:
    """The rows of a large input, or a few in a smoke run."""
    return min(rows, 10_000) if SMOKE else rows


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    start = perf_counter()
    result = call()
    return perf_counter() - start, result


def best_time(call: Callable[[], Any], repeats: int = 5, budget: float = 0.0) -> float:
    """The seconds of the fastest of `repeats` calls, or of as many as fit into `budget` seconds if that is more."""
    if SMOKE:
        repeats, budget = 1, 0.0
    times, deadline = [], perf_counter() + budget
    while len(times) < repeats or perf_counter() < deadline:
        times.append(timed(call)[0])
    return min(times)


def peak_memory(call: Callable[[], Any]) -> int:
    """The most bytes that one call holds at once in Python objects and NumPy arrays. Arrow's own are not seen."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.0f}" if seconds >= 0.1 else f"{seconds * 1e3:.3g}"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.1f}"


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, {platform.system()}, Python {platform.python_version()}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A Markdown table whose columns also line up as plain text."""
    lines = [[str(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")
    print(flush=True)

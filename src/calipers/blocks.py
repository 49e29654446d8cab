"""Work on cache-sized blocks of rows, in threads when there are enough of them.

Blocks depend on the input's shape alone and results come back in order, so the number of threads never changes a
result. Threads live for one call, which keeps forking safe.
"""

import contextvars
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK = 65_536
#: Below this many values, starting a thread costs more than it saves.
THREADED_FROM = 300_000
#: The seconds of work on blocks that pay for each thread: for its start, its cold cache and its waits for the GIL.
WORK_PER_THREAD = 0.0015
_THREAD_START = 0.0002
MOST_THREADS = 8
_DOT_PIECE = 8192
_ONES = np.ones(_DOT_PIECE)

# Freeing one large block, never touched, is how glibc learns to keep smaller ones for reuse. Until then it returns
# each block's temporaries to the system and faults them in again, which doubles the time of a call.
np.empty(16 << 20, np.uint8)

#: In a worker, the threads that a job within its item may use. Elsewhere 0.
_threads_left = contextvars.ContextVar("threads_left", default=0)


def thread_count(size: int) -> int:
    """The most threads that a job on `size` values gets. CALIPERS_THREADS overrides the number of usable cores."""
    if size < THREADED_FROM:
        return 1
    if left := _threads_left.get():
        return left
    chosen = os.environ.get("CALIPERS_THREADS", "")
    if chosen.isdigit():
        return max(1, int(chosen))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _cpu_quota(), MOST_THREADS)


@cache
def _cpu_quota(cgroups: str = "/sys/fs/cgroup") -> int:
    """The whole cores that a container may use. More threads than that would be throttled in turn."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups v2, v1
        with suppress(OSError, ValueError):  # v2 writes "max" for no limit, and v1 -1
            quota, period = (int(word) for name in names for word in Path(cgroups, name).read_text().split())
            return max(1, quota // period) if quota > 0 else MOST_THREADS
    return MOST_THREADS


def map_threads(work: Callable[[Item], Result], items: Sequence[Item], size: int) -> list[Result]:
    """`work` on each item, taken by whichever thread is free. `size` is the number of values in the whole job."""
    threads = 1 if len(items) <= 1 else thread_count(size)
    done: list[Result] = []
    pace = inf
    if threads > 1 and size <= 2 * BLOCK * len(items):
        # A block may take microseconds or milliseconds, so the first ones are timed. One alone may be slow by chance.
        for item in items[: 2 if len(items) > threads + 1 else 1]:
            start = perf_counter()
            done.append(work(item))
            pace = min(pace, perf_counter() - start)
        items = items[len(done) :]
        threads = min(threads, int(pace * len(items) / WORK_PER_THREAD))
    if (workers := min(threads, len(items))) <= 1:
        return done + [work(item) for item in items]
    return done + _in_threads(work, items, workers, threads // workers, pace)


def side_by_side(jobs: Sequence[Callable[[], Any]], size: int) -> list[Any]:
    """Unlike jobs on `size` values in all, two at a time and begun in order. Each may use half of the threads.

    A sort frees the GIL for long, and so gains more beside a job of many short steps than either does when split.
    """
    threads = thread_count(size)
    return [job() for job in jobs] if threads == 1 else _in_threads(operator.call, jobs, 2, threads // 2)


def _in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], workers: int, threads_each: int, pace: float = inf
) -> list[Result]:
    """`pace` is the seconds that an item takes on one thread. Helpers leave if together the threads are slower."""
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))
    failures: dict[int, BaseException] = {}
    start, judged_from = perf_counter(), max(len(items) // 4, 2 * workers)

    def run(helping: bool) -> None:
        _threads_left.set(threads_each)
        while not failures:
            taken = len(items) - len(waiting)
            if helping and taken >= judged_from and perf_counter() - start > pace * taken + _THREAD_START:
                return  # they wait for the GIL, or for a core
            try:
                index = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = work(items[index])
            except BaseException as failure:
                failures[index] = failure

    # A copied context carries NumPy's error state into the thread.
    helpers = [threading.Thread(target=contextvars.copy_context().run, args=(run, True)) for _ in range(1, workers)]
    try:
        for helper in helpers:
            helper.start()
        contextvars.copy_context().run(run, False)
    finally:  # an interruption can come between two items too, and no work may outlive the call
        waiting.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if failures:
        raise failures[min(failures)]
    return results


def map_blocks(work: Callable[[slice], Result], rows: int, width: int = 1) -> list[Result]:
    """`work` on each block of `rows` rows that are `width` values wide. No rows give one empty block."""
    if rows * width <= BLOCK or rows <= 64:
        return [work(slice(0, rows))]
    step = max(BLOCK // width, 64)
    return map_threads(work, [slice(start, min(start + step, rows)) for start in range(0, rows, step)], rows * width)


def fill(out: Array, compute: Callable[[slice], Array]) -> Array:
    """Fill `out` block by block, so that no temporary is as large as it is."""

    def write(block: slice) -> None:
        out[block] = compute(block)

    map_blocks(write, len(out), max(1, out.size // max(1, len(out))))
    return out


def extremes(values: Array) -> tuple[Any, Any]:
    """The least and the greatest of a non-empty array; both are NaN if any value is."""
    if values.size <= BLOCK:
        return _block_extremes(values)
    flat = values.ravel("K") if values.flags.forc else values
    ends = np.array(map_blocks(lambda block: _block_extremes(flat[block]), len(flat), flat.size // len(flat)))
    return ends.min(), ends.max()


def greatest_of(values: Array) -> Any:
    """The maximum of a non-empty vector, with less overhead than `max`."""
    return values[values.argmax()] if values.flags.c_contiguous else values.max()


def _block_extremes(values: Array) -> tuple[Any, Any]:
    # These searches start up faster than min and max do, and run as fast once the values are contiguous.
    flat = values.ravel("K")
    return flat[flat.argmin()], flat[flat.argmax()]


def dot(left: Array, right: Array) -> float:
    """An inner product."""
    return float(left.dot(right) if len(left) <= _DOT_PIECE else dots(left, right))


def summed(values: Array) -> float:
    """The sum of a float vector. For a short one, a product with ones starts up in half the time of `sum`."""
    return float(values.dot(_ONES[: len(values)]) if len(values) <= _DOT_PIECE else np.add.reduce(values))


def dots(left: Array, right: Array) -> Any:
    """Inner products along the last axis, in pieces: BLAS splits long ones among threads, changing their rounding."""
    size = left.shape[-1]
    if size <= _DOT_PIECE:
        return left.dot(right) if left.ndim == 1 else np.vecdot(left, right)
    # NumPy keeps the GIL unless there are over 500 pieces. Below 128 values, calling BLAS costs as much as its work.
    piece = min(max(1 << (max(left.size, right.size) >> 10).bit_length(), 128), _DOT_PIECE)
    if rest := size % piece:
        return dots(left[..., :-rest], right[..., :-rest]) + dots(left[..., -rest:], right[..., -rest:])
    pieces = (size // piece, piece)
    return np.add.reduce(
        np.vecdot(left.reshape(left.shape[:-1] + pieces), right.reshape(right.shape[:-1] + pieces)), -1
    )


class cached(Generic[Result]):
    """A property computed once. Python 3.11's cached_property takes one lock for all instances, stalling threads."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self.compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if instance is None:
            return self  # type: ignore[return-value]
        value = instance.__dict__[self.compute.__name__] = self.compute(instance)
        return value

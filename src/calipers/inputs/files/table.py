"""What the reader of each format provides."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Generic, TypeVar

import pyarrow as pa

from calipers.inputs.arrow import to_arrow

BATCH_ROWS = 1 << 19
BATCH_CELLS = 1 << 22

EMPTY = "empty"
ABOVE_HEADER = "above the header"
SKIPPED = "skipped at the top"

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")


class Use(Enum):
    """What a column is for, which limits how its cells can be read."""

    NUMBER = auto()
    LABEL = auto()
    GROUP = auto()
    FEATURE = auto()  #: as a group, but stored timestamps need not be spelt out
    ID = auto()


GROUPS = (Use.GROUP, Use.FEATURE)
#: Text that names classes or groups comes coded, so that each spelling is looked at once.
CODED = (Use.LABEL, *GROUPS)


@dataclass(frozen=True)
class Chunk(Generic[Key]):
    """Consecutive rows of some columns."""

    columns: dict[Key, Any]
    place: Callable[[int], str]
    fraction_read: float
    left_out: Counter[str] = field(default_factory=Counter)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def rows(self, start: int, stop: int) -> "Chunk[Key]":
        """Some of the rows. Those left out are counted with the first."""
        columns = {key: values[start:stop] for key, values in self.columns.items()}
        left_out = Counter() if start else self.left_out
        return Chunk(columns, lambda index: self.place(start + index), self.fraction_read, left_out)

    def taken(self, rows: Any) -> "Chunk[Key]":
        """The rows at these positions, which are a NumPy array."""
        at = to_arrow(rows)
        columns = {key: values.take(at) for key, values in self.columns.items()}
        return Chunk(columns, lambda index: self.place(int(rows[index])), self.fraction_read, self.left_out)

    def batches(self) -> Iterator["Chunk[Key]"]:
        step = batch_rows(len(self.columns))
        return (self.rows(start, start + step) for start in range(0, len(self), step))


class FileTable(ABC):
    names: list[str]
    #: Whether the format suggests decimal commas, so that "1.234" may be a thousand and more.
    hints_at_commas = False
    #: Which of the options about a file's layout the format has a use for.
    takes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def may_hold_text(self, position: int) -> bool:
        return True

    @abstractmethod
    def chunks(self, uses: Mapping[int, Use]) -> Iterator[Chunk[int]]:
        """The columns at these positions: as text, or in a type that loses nothing for that use."""


def numbered(noun: str, start: int, where: str) -> Callable[[int], str]:
    """The places of a chunk that has `start` rows or records before it."""
    return lambda index: f"{noun} {start + index + 1} of {where}"


def batch_rows(cells_per_row: int) -> int:
    return max(1, min(BATCH_ROWS, BATCH_CELLS // max(cells_per_row, 1)))


def in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order, computed a few items ahead. The first comes alone, as it is often all that is wanted."""
    from concurrent.futures import Future, ThreadPoolExecutor

    items = iter(items)
    for item in items:
        yield work(item)
        break
    threads = min(pa.cpu_count(), 8)
    with ThreadPoolExecutor(threads) as pool:
        ahead: deque[Future[Result]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()

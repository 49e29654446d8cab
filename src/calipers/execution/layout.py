"""The stored form of an accumulator: plain JSON values that point into a list of arrays.

The names here are the format. They stay as they are when the classes change, and a change to what they mean needs a
new `storage.VERSION` and a migration. Rankings are stored as scores and labels, never as this release's sort keys.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, NamedTuple, Protocol

import numpy as np

from calipers.blocks import Array
from calipers.execution.accumulator import Accumulator
from calipers.execution.partition import Partition, Sliced
from calipers.formulas import Description
from calipers.formulas.selection import restored
from calipers.inputs.labels import Label, in_order
from calipers.inputs.options import OPTIONS, Options
from calipers.inputs.profile import ColumnProfile, InputProfile
from calipers.inputs.rows import Rows
from calipers.inputs.sparse import Sparse
from calipers.inputs.spec import Spec
from calipers.inputs.tasks import Task, task_named
from calipers.inputs.tokens import Tokens
from calipers.summaries.confusion import Confusion, LabelCounts
from calipers.summaries.joint_moments import JointMoments
from calipers.summaries.label_sets import LabelSets
from calipers.summaries.moments import Moments
from calipers.summaries.ranking.interleaving import count_type
from calipers.summaries.ranking.scores import Ranking
from calipers.summaries.residual_histogram import ResidualHistogram
from calipers.summaries.sample import Sample
from calipers.summaries.slicing.rounding import Rounding
from calipers.summaries.summary import Summary


class Arrays(Protocol):
    def put(self, array: Array) -> Any:
        """Store an array, and return the plain value that finds it again."""

    def put_blocks(self, compute: Callable[[slice], Array], size: int) -> Any:
        """As `put`, of a vector that is computed a block at a time while it is written."""

    def get(self, place: Any) -> Array: ...


class Form(NamedTuple):
    write: Callable[[Any, Arrays], Any]
    read: Callable[[Any, Arrays], Any]
    stored_as: str = ""  #: in a record, where that is not the attribute's name
    stored_from: Callable[[Any], Any] | None = None  #: gives the value from the record, where no one attribute does


def _converted(write: Callable[[Any], Any], read: Callable[[Any], Any]) -> Form:
    return Form(lambda value, _: write(value), lambda plain, _: read(plain))


def _apply(way: Callable[[Any, Arrays], Any], value: Any, arrays: Arrays) -> Any:
    return None if value is None else way(value, arrays)


def _each(form: Form, container: Callable[[Any], Any] = tuple) -> Form:
    return Form(
        lambda values, arrays: [form.write(value, arrays) for value in values],
        lambda plain, arrays: container(form.read(item, arrays) for item in plain),
    )


def _keyed(form: Form) -> Form:
    """A list of pairs, since a JSON object would turn the keys 1, True and None into text."""
    return Form(
        lambda values, arrays: [[key, form.write(value, arrays)] for key, value in values.items()],
        lambda plain, arrays: {_tupled(key): form.read(item, arrays) for key, item in plain},
    )


def _record(make: Callable[..., Any], plain_names: str = "", /, **forms: Form) -> Form:
    """An object with these attributes. One that a file lacks takes its default, which lets later releases add some."""
    forms = dict.fromkeys(plain_names.split(), _PLAIN) | forms
    entries = [(name, form.stored_as or name, form) for name, form in forms.items()]

    def write(value: Any, arrays: Arrays) -> dict[str, Any]:
        return {key: _apply(f.write, (f.stored_from or attrgetter(name))(value), arrays) for name, key, f in entries}

    return Form(
        write,
        lambda plain, arrays: make(
            **{name: _apply(form.read, plain[key], arrays) for name, key, form in entries if key in plain}
        ),
    )


def _tupled(plain: Any) -> Any:
    return tuple(map(_tupled, plain)) if isinstance(plain, list) else plain


_PLAIN = _converted(lambda value: value, lambda plain: plain)
_TUPLE = _converted(list, tuple)
_NESTED = _converted(lambda value: value, _tupled)  # plain values, and tuples of them to any depth
_SET = _converted(in_order, frozenset)
_ARRAY = Form(lambda array, arrays: arrays.put(array), lambda place, arrays: arrays.get(place))


def _write_ranking(ranking: Ranking, arrays: Arrays) -> dict[str, Any]:
    count = ranking.count
    columns = {
        "positive": np.packbits(ranking.labels()),
        "count": None if count is None else count.astype(count_type(count), copy=False),
        "weight": ranking.weight,
        "square": ranking.square,
    }
    stored = {"scores": arrays.put_blocks(ranking.scores, len(ranking.keys))}
    stored |= {name: arrays.put(column) for name, column in columns.items() if column is not None}
    return {**stored, "dropped_bits": ranking.dropped_bits, "probabilities": ranking.probabilities}


def _read_ranking(plain: Mapping[str, Any], arrays: Arrays) -> Ranking:
    scores = arrays.get(plain["scores"])
    count, weight, square = (_apply(_ARRAY.read, plain.get(name), arrays) for name in ("count", "weight", "square"))
    return Ranking.build(
        scores,
        np.unpackbits(arrays.get(plain["positive"]), count=len(scores)).view(bool),
        weight,
        count,
        square=square,
        in_order=True,
        dropped_bits=plain["dropped_bits"],
        probabilities=plain["probabilities"],
    )


_RANKINGS = _each(Form(_write_ranking, _read_ranking))
_CONFUSION = _record(Confusion, "classes", truth=_ARRAY, pred=_ARRAY, mass=_ARRAY)
_LABEL_COUNTS = _record(LabelCounts, margins=_ARRAY)
_COUNTS = Form(
    lambda counts, arrays: (_CONFUSION if isinstance(counts, Confusion) else _LABEL_COUNTS).write(counts, arrays),
    lambda plain, arrays: (_LABEL_COUNTS if "margins" in plain else _CONFUSION).read(plain, arrays),
)
_MOMENTS = _record(
    Moments, names=_TUPLE, pairs=_each(_TUPLE), centre=_ARRAY, least=_ARRAY, greatest=_ARRAY, sums=_ARRAY, joint=_ARRAY
)
_SPARSE = _record(Sparse, "width", starts=_ARRAY, columns=_ARRAY)
_MATRIX = Form(
    lambda matrix, arrays: (_SPARSE if isinstance(matrix, Sparse) else _ARRAY).write(matrix, arrays),
    lambda plain, arrays: (_SPARSE if isinstance(plain, dict) else _ARRAY).read(plain, arrays),
)
_ROWS = _record(
    Rows,
    truth=_MATRIX,
    pred=_MATRIX,
    **dict.fromkeys(("score", "rest", "confidence", "weight", "count", "measured"), _ARRAY),
)


def _summary(rankings: tuple[Ranking, ...], **parts: Any) -> Summary:
    """A regression's sorted errors are stored where a classifier's scores are."""
    return Summary(**{"errors" if parts["truths"] else "rankings": rankings}, **parts)  # type: ignore[arg-type]


_SUMMARY = _record(
    _summary,
    "rows",
    counts=_COUNTS,
    rankings=_RANKINGS._replace(stored_from=lambda summary: summary.rankings or summary.errors),
    top=_RANKINGS,
    truths=_RANKINGS,
    moments=_each(_MOMENTS),
    per_cell=_MOMENTS,
    joint=_each(_record(JointMoments, "slope", centre=_ARRAY, scale=_ARRAY, sums=_ARRAY)),
    histograms=_each(
        _record(ResidualHistogram, exponents=_TUPLE, cells=_ARRAY, weights=_ARRAY, points=_ARRAY)
    )._replace(stored_as="scatters"),
    sample=_record(Sample, hashes=_ARRAY, rows=_ROWS),
    label_sets=_record(LabelSets, "total", hashes=_ARRAY, weights=_ARRAY, sizes=_ARRAY, by_size=_ARRAY),
)
_GROUP = _keyed(_SUMMARY)


def _sliced(groups: Any, dropped_bits: int, roundings: Any = None) -> Sliced:
    """Early summaries have only the bits that a column's numbers lost."""
    return Sliced(groups, tuple(Rounding(*each) for each in roundings or [(dropped_bits, not dropped_bits)]))


_SLICED = _record(
    _sliced,
    dropped_bits=_PLAIN._replace(stored_from=lambda sliced: sliced.roundings[0].dropped_bits),
    roundings=_NESTED,
    groups=_keyed(_GROUP),
)
_PARTITION = _record(Partition, whole=_GROUP, by=_keyed(_SLICED))
_COLUMN_PROFILE = _record(
    ColumnProfile,
    "title width lists text fractional in_unit_range one_each guessed",
    names=_TUPLE,
    labels=_SET,
    order=_TUPLE,
)
_INPUT_PROFILE = _record(
    InputProfile,
    "rows matches weighted guarded",
    tops=_keyed(_TUPLE),
    truth=_COLUMN_PROFILE,
    models=_keyed(_keyed(_COLUMN_PROFILE)),
    extras=_TUPLE,
    doubtful=_SET,
)


def _spec(task: Task, outputs: tuple[Label, ...], **others: Any) -> Spec:
    return Spec(task, outputs, **others) if task.classifies else Spec(task, (), targets=outputs, **others)


_SPEC = _record(
    _spec,
    "positive declared kind scores_from uses_pred uses_confidence assumed",
    threshold=_NESTED,
    task=_converted(str, task_named),
    hot_truth=_TUPLE,
    hot_pred=_TUPLE,
    outputs=_TUPLE._replace(stored_as="classes"),
    score_columns=_TUPLE,
    pred_columns=_TUPLE,
)

_METRIC = _converted(Description.to_dict, lambda plain: restored(Description.from_dict(plain)))

#: Of an accumulator with no rows waiting.
ACCUMULATOR = _record(
    Accumulator,
    options=_record(Options, **dict.fromkeys(OPTIONS, _NESTED) | {"metrics": _each(_METRIC)}),
    columns=_converted(dict, lambda plain: {role: _tupled(names) for role, names in plain.items() if names}),
    notes=_TUPLE,
    tokens=_record(Tokens, "examples class_axis clustered"),
    profile=_INPUT_PROFILE._replace(stored_as="evidence"),
    left_out=_converted(dict, Counter),
    specs=_keyed(_SPEC),
    texts=_keyed(_SET),
    parts=_each(_PARTITION, list),
)

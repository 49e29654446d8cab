"""Signs in the rows that several repeats of a cross-validation were stacked, although `repeat=` names none.

Predictions change from one repeat to the next, but the truth does not, so it is the truth that is searched for copies.
"""

from collections.abc import Iterator

import numpy as np

from calipers.analyses.first_pass import FirstPass
from calipers.blocks import BLOCK, Array
from calipers.errors import InputError
from calipers.inputs.labels import Label, occurring
from calipers.inputs.rows import rows_of
from calipers.sorting import run_lengths, run_starts
from calipers.summaries.sample import hash_rows

#: Fewer rows, values or runs than this could come again by chance or by design.
_FEWEST = 30
_MOST_REPEATS = 100


def refuse_stacked_repeats(first: FirstPass) -> None:
    """It sees only rows that are held in memory."""
    batches, spec = first.summarised.batches, first.models[first.reference].spec
    if not batches or not spec.task.has_truth:
        return
    truths, folds, numbers = [], [], dict[Label, int]()
    for batch in filter(len, batches):
        own, labels = rows_of(batch, first.reference, spec).truth, batch.columns["fold"].labels
        if isinstance(own, np.ndarray) and spec.single_label:
            truths.append(own)
        else:
            truths.append(hash_rows([np.ascontiguousarray(own) if isinstance(own, np.ndarray) else own]))
        codes = [numbers.setdefault(name, len(numbers)) for name in labels.values]
        folds.append(labels.recoded(codes, len(numbers)))
    truth, fold = np.concatenate(truths), np.concatenate(folds)
    signs = [_end_to_end, _fold_by_fold, _side_by_side, *[_in_any_order] * (not spec.task.classifies)]
    if repeats := next(filter(None, (sign(truth, fold) for sign in signs)), None):
        raise InputError(
            f"The truth is {repeats} copies of {len(truth) // repeats:,} rows, as when the repeats of a "
            f"cross-validation are stacked, so each row would count {repeats} times. Name each row's repeat with "
            "`repeat=`, or its example with `cluster=`. If all the rows are different examples, give them one repeat."
        )


def _candidates(size: int) -> Iterator[int]:
    """The numbers of equal parts, the most first."""
    return (parts for parts in range(min(size, _MOST_REPEATS), 1, -1) if not size % parts)


def _common_factor(lengths: Array) -> int:
    return 1 if lengths.min() == 1 else int(np.gcd.reduce(lengths))


def _end_to_end(truth: Array, fold: Array) -> int | None:
    """Each repeat has the rows in one order."""
    folds = np.count_nonzero(occurring(fold, int(fold.max()) + 1))
    if 1 + np.count_nonzero(fold[1:] != fold[:-1]) == folds:  # sorted by fold, and stratified folds can be alike
        return None
    for parts in _candidates(len(truth)):
        size = len(truth) // parts
        if truth[size] == truth[0] and (truth[size:] == truth[:-size]).all():
            # A short cycle is a pattern, as are values that merely take turns.
            short = size < _FEWEST or any((truth[cycle:] == truth[:-cycle]).all() for cycle in range(1, _FEWEST))
            several = np.ptp(fold.reshape(parts, size), axis=1).all()
            return parts if several and not short and len(np.unique(truth[:size])) < size else None
    return None


def _fold_by_fold(truth: Array, fold: Array) -> int | None:
    """Test sets follow one another. Their names, or their unequal sizes, start over, and each round has one truth."""
    if 5 * np.count_nonzero(fold[1:] != fold[:-1]) >= len(fold):
        return None
    starts = run_starts(fold)
    lengths = run_lengths(starts, len(fold))
    if lengths.min() < 5 or truth.min() == truth.max():
        return None
    for parts in _candidates(len(starts)):
        sizes, names = lengths.reshape(parts, -1), fold[starts].reshape(parts, -1)
        again = (names == names[0]).all() or (sizes.shape[1] > 2 and np.ptp(sizes) > 0)
        if again and (sizes == sizes[0]).all() and sizes[0].sum() >= _FEWEST:
            rounds = np.sort(truth.reshape(parts, -1), axis=1)
            if (rounds == rounds[0]).all():
                return parts
    return None


def _side_by_side(truth: Array, fold: Array) -> int | None:
    """A row's copies are neighbours, and were not always held out in one fold, as a group's rows would be."""
    if len(head := run_starts(truth[:BLOCK])) > 1 and np.gcd.reduce(head) == 1:
        return None
    lengths = run_lengths(run_starts(truth), len(truth))
    if (copies := _common_factor(lengths)) < 2 or len(lengths) < _FEWEST or not np.ptp(lengths):
        return None
    return copies if np.ptp(fold.reshape(-1, copies), axis=1).any() else None


def _in_any_order(truth: Array, fold: Array) -> int | None:
    """Every one of many measured values is there a multiple of some number of times, and in several folds."""
    starts = run_starts(np.sort(truth))
    if (copies := _common_factor(run_lengths(starts, len(truth)))) < 2 or len(starts) < _FEWEST:
        return None
    fold = fold[truth.argsort()]
    return copies if (np.minimum.reduceat(fold, starts) < np.maximum.reduceat(fold, starts)).any() else None

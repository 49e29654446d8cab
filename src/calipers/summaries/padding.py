"""Checking an assumed regression for a code, such as -999, that stands for no truth at all."""

import numpy as np

from calipers.errors import InputError, counted
from calipers.inputs.codings import PADDING
from calipers.inputs.options import Options
from calipers.inputs.profile import InputProfile
from calipers.summaries.moments import Moments
from calipers.summaries.summary import Summary

#: Instruments and rasters write these too. The keys are as float32 holds them, so that either width finds its code.
_CODES = {
    float(np.float32(code)): code
    for code in (*PADDING, -99.9, -99.99, -999.9, -999.25, -9999.9, -32768, -99999)
    if not isinstance(code, str)
}
#: The one code that is often a value as well: everything lost, in percent.
_TOTAL_LOSS = -100


def confirm_truths(profile: InputProfile, summary: Summary, options: Options) -> None:
    """Refuse a usual code as the least truth, where no other is negative or all lie far from it."""
    if options.task or not profile.guarded or not summary.truths or "truth" not in summary.moments[0].names:
        return
    for truths, moments in zip(summary.truths, summary.moments, strict=True):
        least, greatest = moments.ends("truth")
        mark = _CODES.get(float(np.float32(least))) if -1e6 < least < 0 else None
        if mark is None or greatest <= mark / 2:
            continue
        at = int(truths.first_at_least(np.array([mark + 0.5]))[0])
        nearest, rows = float(truths.scores(slice(at, at + 1))[0]), int(truths.counts(slice(0, at)).sum())
        if nearest <= mark / 2 or (nearest < 0 and nearest - mark <= greatest - nearest):
            continue
        if mark == _TOTAL_LOSS and (rows == 1 or _is_predicted(float(truths.weights(slice(0, at)).sum()), moments)):
            continue
        raise InputError(
            f"{profile.truth.title} holds {mark:g} on {counted(rows, 'row')}, and otherwise runs from {nearest:.4g} to "
            f"{greatest:.4g}. That usually marks padding or rows without a value.\nLeave those rows out with "
            f"`ignore={mark:g}`. If it is a real value{', such as a total loss in percent' * (mark == _TOTAL_LOSS)}, "
            'pass `task="regression"`.'
        )


def _is_predicted(weight: float, moments: Moments) -> bool:
    """Whether the errors are too small for the model to have missed the marked rows by half the mark.

    No model learns to predict padding. But predictions may be padded too, so an error of exactly 0 is no evidence.
    """
    return moments.mean("squared") * moments.total < weight * (_TOTAL_LOSS / 2) ** 2 and moments.ends("absolute")[0] > 0

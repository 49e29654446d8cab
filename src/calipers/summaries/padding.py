"""Checking an assumed regression for a code, such as -999, that stands for no truth at all."""

import numpy as np

from calipers.errors import InputError, counted
from calipers.inputs.codings import PADDING
from calipers.inputs.options import Options
from calipers.inputs.profile import InputProfile
from calipers.summaries.moments import Moments
from calipers.summaries.summary import Summary

_HIGH_CODES = (999, 999.9, 9999, 9999.9, 99999, 999999, 32767, 65535)
#: Instruments and rasters write these too. The keys are as float32 holds them, so that either width finds its code.
_CODES = {
    float(np.float32(code)): code
    for code in (*PADDING, -99.9, -99.99, -999.9, -999.25, -9999.9, -32768, -99999, *_HIGH_CODES)
    if not isinstance(code, str)
}
#: The one negative code that is often a value as well: everything lost, in percent.
_TOTAL_LOSS = -100


def confirm_truths(profile: InputProfile, summary: Summary, options: Options) -> None:
    """Refuse a usual code as the least or the greatest truth, where it stands apart from all the others."""
    if options.task or not profile.guarded or not summary.truths or "truth" not in summary.moments[0].names:
        return
    for truths, moments in zip(summary.truths, summary.moments, strict=True):
        least, greatest = moments.ends("truth")
        for side, end, far in ((-1, least, greatest), (1, greatest, least)):
            mark = _CODES.get(float(np.float32(end))) if 0 < side * end < 1e6 else None
            if mark is None or side * far >= abs(mark) / 2:
                continue
            at = int(truths.first_at_least(np.array([mark - side / 2]))[0])
            marked, beside = (slice(0, at), at) if side < 0 else (slice(at, len(truths.keys)), at - 1)
            nearest, rows = float(truths.scores(slice(beside, beside + 1))[0]), int(truths.counts(marked).sum())
            near = side * nearest > 0 and abs(nearest - mark) <= abs(far - nearest)
            if near or side * nearest >= abs(mark) / 2:
                continue
            may_be_value = side > 0 or mark == _TOTAL_LOSS  # a price can be 999
            if may_be_value and (rows == 1 or _is_predicted(mark, float(truths.weights(marked).sum()), moments)):
                continue
            low, high = sorted((nearest, far))
            raise InputError(
                f"{profile.truth.title} holds {mark:g} on {counted(rows, 'row')}, and otherwise runs from {low:.4g} "
                f"to {high:.4g}. That usually marks padding or rows without a value.\nLeave those rows out with "
                f"`ignore={mark:g}`. If it is a real value"
                f'{", such as a total loss in percent" * (mark == _TOTAL_LOSS)}, pass `task="regression"`.'
            )


def _is_predicted(mark: float, weight: float, moments: Moments) -> bool:
    """Whether the errors are too small for the model to have missed the marked rows by half the mark.

    No model learns to predict padding. But predictions may be padded too, so an error of exactly 0 is no evidence.
    """
    return moments.mean("squared") * moments.total < weight * (mark / 2) ** 2 and moments.ends("absolute")[0] > 0

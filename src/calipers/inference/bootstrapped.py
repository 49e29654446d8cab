"""A plain function's value, baseline, interval and tests. Where the bootstrap would mislead, it says why."""

import math
import warnings
from dataclasses import dataclass, replace
from numbers import Number
from typing import Any

import numpy as np

from calipers.blocks import Array, cached
from calipers.errors import InputError, counted, quoted
from calipers.formulas.functions import FunctionMetric
from calipers.inference.bootstrap import FEWEST_UNITS, OfRows, Replicates, Resampling, same
from calipers.inference.function_inputs import FunctionInputs
from calipers.inference.held_rows import HeldRows
from calipers.inference.statistic import Statistic, undefined
from calipers.results.estimates import Difference
from calipers.sorting import take

#: With under this share of the resamples on one side of the value, BCa's limit lies beyond the last of them.
_LEAST_ON_A_SIDE = 0.15
#: The part of a standard error by which the order of the rows may move a value, as it does by breaking ties.
_ORDER_NOISE = 0.25
#: Fewer resamples than this can share an end by chance, when a function has few values.
_FEWEST_IN_A_PILE = 12
_SEARCH_STEPS = 20


def bootstrapped(metric: FunctionMetric, held: HeldRows, level: float, primary: bool) -> Statistic | None:
    """None where the model lacks the kind of prediction that the function needs."""
    block = held.block
    if metric.needs != "predictions" and (block.rows.score if metric.needs == "scores" else block.pred) is None:
        return None
    inputs = FunctionInputs.of(metric, held)
    plan = Resampling(len(inputs.truth), inputs.clusters, inputs.weight, held.subsets)
    try:
        value = _call(metric, inputs, inputs.prediction, np.arange(len(inputs.truth)))
    except Exception as error:
        cause = (
            str(error) if isinstance(error, _NoNumber) else f"raised {type(error).__name__}: {quoted(str(error), 200)}"
        )
        if not held.whole:
            return undefined(f"the function {cause}")
        hint = '; to choose, pass `calipers.function_metric(f, needs="labels")` or "scores"' * bool(block.spec.kind)
        raise InputError(f"{metric.name} {cause}. It was given the truth and the {inputs.noun}{hint}.") from error
    if math.isnan(value):
        return undefined("the function returned NaN")
    if not metric.resampled:
        return Statistic(value, reason="a scorer needs no interval")
    return Bootstrap(metric, inputs, plan, value, level, primary).statistic()


class _NoNumber(Exception):
    pass


def _call(metric: FunctionMetric, inputs: FunctionInputs, prediction: Array, at: Array) -> float:
    """The function gets copies, so it may change them."""
    weights = {} if inputs.weight is None else {"sample_weight": inputs.weight[at]}
    result: Any = metric(take(inputs.truth, at), _rows(prediction, at), **weights)
    if isinstance(result, float):
        return float(result)
    number = result if isinstance(result, Number) else result.item() if getattr(result, "shape", 1) == () else None
    if not isinstance(number, Number) or isinstance(number, complex) or result is np.ma.masked:
        raise _NoNumber(f"returned {quoted(result)}, which is not one number")
    return float(number)  # type: ignore[arg-type]


def _rows(prediction: Array, at: Array) -> Array:
    """A constant is a broadcast view, which is quicker to copy than to take from."""
    return take(prediction, at) if prediction.strides[0] else np.repeat(prediction[:1], len(at), axis=0)


@dataclass(eq=False)
class Bootstrap:
    """One function of one model's rows."""

    metric: FunctionMetric
    inputs: FunctionInputs
    plan: Resampling
    value: float
    level: float
    primary: bool  #: whether it decides the verdict
    first_failure: str | None = None

    def _of(self, prediction: Array) -> OfRows:
        def of_rows(at: Array) -> float:
            try:
                return _call(self.metric, self.inputs, prediction, at)
            except Exception as error:
                if prediction is self.inputs.prediction and not self.first_failure:
                    self.first_failure = (
                        str(error) if isinstance(error, _NoNumber) else f"raised {type(error).__name__}"
                    )
                return math.nan

        return of_rows

    def _merit(self, prediction: Array) -> float:
        """On all the rows; higher is better, and no value is worst."""
        value = self._of(prediction)(np.arange(len(prediction)))
        return self.metric.direction * value if math.isfinite(value) else -math.inf

    def _everywhere(self, constant: Array) -> Array:
        return np.broadcast_to(constant, (len(self.inputs.truth), *np.shape(constant)))

    @cached
    def replicates(self) -> Replicates:
        return Replicates.of(self._of(self.inputs.prediction), self.value, self.plan)

    @cached
    def _perfect(self) -> float:
        return self._merit(self.inputs.perfect())

    @cached
    def _constant(self) -> tuple[float, Array]:
        """The best of the usual constants, or of the numbers between it and its neighbours, after its merit."""
        constants = self.inputs.constants()
        tried = [(self._merit(self._everywhere(constant)), constant) for constant in constants]
        merits = [merit for merit, _ in tried]
        best = int(np.argmax(merits))
        if self.inputs.numeric and min(merits) < max(merits):
            from scipy.optimize import minimize_scalar

            start, stop = constants[max(best - 1, 0)], constants[min(best + 1, len(constants) - 1)]

            def loss(share: float) -> float:
                constant = start + share * (stop - start)
                tried.append((self._merit(self._everywhere(constant)), constant))
                return -tried[-1][0]

            minimize_scalar(loss, bounds=(0, 1), method="bounded", options={"maxiter": _SEARCH_STEPS})
        merit, constant = max(tried, key=lambda entry: entry[0])
        return merit, self._everywhere(constant)

    @cached
    def _constant_replicates(self) -> Replicates:
        merit, constant = self._constant
        return Replicates.of(self._of(constant), self.metric.direction * merit, self.plan)

    @property
    def _reversed(self) -> bool:
        """Whether a constant beats perfect predictions."""
        merit = self._constant[0]
        return -math.inf < self._perfect < merit - 1e-6 * abs(merit) - 1e-12

    @property
    def _direction_in_doubt(self) -> str | None:
        """A loss that was taken for a merit would name the worst model as the winner."""
        if self.primary and self.metric.direction_assumed and self._reversed:
            return "it looks like a loss; pass `calipers.function_metric(f, lower_is_better=True)`, or False"
        return None

    @cached
    def baseline(self) -> float:
        merit, constant = self._constant
        if merit == -math.inf or self._reversed:
            return math.nan
        value = self.metric.direction * merit
        rounding = 1e-6 * max(abs(value), abs(self.value))
        # A constant ties every row, so a function that picks the top few scores by the luck of their order.
        if self._order_noise(constant, value) > rounding and len(self._constant_replicates.defined):
            return float(self._constant_replicates.defined.mean())
        return value

    def _order_noise(self, prediction: Array, value: float) -> float:
        shuffled = np.array([self._of(prediction)(at) for at in self.plan.shuffles()])
        return float(np.hypot.reduce(np.where(same(shuffled, value), 0, shuffled - value)) / math.sqrt(len(shuffled)))

    @cached
    def untestable(self) -> str | None:
        """Why the resamples say nothing true of the value."""
        plan, value, unit = self.plan, self.value, "cluster" if self.plan.clustered else "row"
        if math.isinf(value):
            return "an infinite value has no interval"
        if plan.effective_units < FEWEST_UNITS - 1e-9:
            uneven = f", so unequal that they count as {math.floor(plan.effective_units)}" * (
                plan.units >= FEWEST_UNITS
            )
            return f"a bootstrap needs {FEWEST_UNITS} {unit}s, and this has {counted(plan.units, unit)}{uneven}"
        found = self.replicates
        if found.too_many_failures(self.level):
            return (
                f"the function gave no finite number on {found.failures:,} of {plan.size:,} resamples"
                + f" (it {self.first_failure})" * bool(self.first_failure)
            )
        if not found.varies:
            return None
        if not self._order_noise(self.inputs.prediction, value) <= _ORDER_NOISE * found.error:
            return "the function gives another value when the rows are shuffled, so they cannot be resampled"
        for end in found.defined[[0, -1]]:
            # The bootstrap fails for an extreme of the sample (Bickel and Freedman 1981), which many resamples repeat.
            piled = (found.defined == end).mean() > max((1 - self.level) / 2, _FEWEST_IN_A_PILE / plan.size)
            limits = (*self.metric.range, -1.0, 0.0, 1.0, self.metric.direction * self._perfect)
            if piled and (end == value or not same(np.array(limits), end).any()):
                return "the resamples pile up at one end, as those of a maximum do, so a bootstrap cannot bound it"
        if not _LEAST_ON_A_SIDE <= found.below <= 1 - _LEAST_ON_A_SIDE:
            side = "below" if found.below > 0.5 else "above"
            return f"most resamples lie {side} the value, which is more bias than a bootstrap can correct"
        return None

    def statistic(self) -> Statistic:
        least, greatest = self.metric.range
        if not least - 1e-9 * abs(least) <= self.value <= greatest + 1e-9 * abs(greatest):
            raise InputError(
                f"{self.metric.name} is {self.value:g}, outside its `range=` of {least:g} to {greatest:g}."
            )
        with warnings.catch_warnings(action="ignore"):  # about rows that the user never gave
            found = Statistic(self.value, self.baseline, reason=self.untestable, own_tests=self)
        if not found.reason and not self.replicates.varies:
            found.reason = "it is the same on every resample, so a bootstrap cannot bound it"
        if not found.reason:
            found.interval, found.method = self.replicates.interval, self.replicates.method
        if self._reversed:
            better, other = ("higher", True) if self.metric.direction > 0 else ("lower", False)
            found.note = (
                f"Took {better} for better on {self.metric.name}, where a constant then beats perfect predictions, so "
                f"it has no baseline. If that is the wrong way round, pass "
                f"`calipers.function_metric(f, lower_is_better={other})`."
            )
        return found

    def minus(self, old: "Bootstrap") -> Difference:
        """This model less another, on the same resamples."""
        if reason := self._direction_in_doubt or self.untestable or old.untestable:
            return Difference(self.value - old.value, reason=reason)
        if self.value == old.value and np.array_equal(self.inputs.prediction, old.inputs.prediction):
            return Difference(0.0, 0.0, 0.0, 1.0, method="the same predictions")
        return self._within_range((self.replicates - old.replicates).tested(self.level))

    def gain(self) -> Difference:
        """This model less the best constant, which stays the same on every resample."""
        value = self.value - self.baseline
        if reason := "there is no value for a constant prediction" if math.isnan(value) else self.untestable:
            return Difference(value, reason=reason)
        with warnings.catch_warnings(action="ignore"):
            constant = replace(self._constant_replicates, value=self.baseline)
        return self._within_range((self.replicates - constant).tested(self.level))

    def _within_range(self, gap: Difference) -> Difference:
        widest = self.metric.range[1] - self.metric.range[0]
        return replace(gap, low=max(gap.low, -widest), high=min(gap.high, widest))

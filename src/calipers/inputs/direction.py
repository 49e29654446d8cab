"""Values whose name suggests a loss. Taking higher as better would then name the worst model or slice the best."""

import re

from calipers.errors import InputError, listed
from calipers.inputs.options import Options
from calipers.inputs.profile import InputProfile

_LOSS = re.compile(
    r"(?<![a-z])((log)?loss(es)?|err(ors?)?|costs?|latency|duration|seconds|ms|perplexity|ppl|nll|regret|distance"
    r"|deviance|entropy|wer|cer|r?mse|rmsle|mae|s?mape|mase|crps|brier|fail(ed|ures?)?|wrong|incorrect)(?![a-z])"
)
#: With these, rows or groups of them are called weak.
_JUDGING_ROLES = ("by", "features", "time")


def require_direction(profile: InputProfile, options: Options) -> None:
    """A mean alone is the same in either direction, so it needs none."""
    judges = len(profile.models) > 1 or options.worst or any(key.startswith(_JUDGING_ROLES) for key in profile.extras)
    if options.lower_is_better is not None or not judges:
        return
    names = [str((model["values"].names or [name])[0]) for name, model in profile.models.items()]
    if all(_LOSS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) for name in names):
        raise InputError(
            f"The values are called {listed(list(dict.fromkeys(names)))}, which suggests that lower is better. Pass "
            "`lower_is_better=True` if it is, or `lower_is_better=False` if higher is."
        )

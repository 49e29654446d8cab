"""Values whose name suggests a loss. Taking higher as better would then name the worst model or slice the best."""

import re

from calipers.errors import InputError, listed
from calipers.inputs.options import Options
from calipers.inputs.profile import InputProfile

_LOSS = re.compile(
    r"\b((log)?loss(es)?|err(ors?|ored)?|costs?|latency|duration|(run)?time|elapsed|timeouts?|seconds|ms$|perplexity|ppl"
    r"|nll|neg(ative)? log likelihood|bp[bc]|bits per|xent|regret|distance|deviance|entropy|[wct]er|n?r?mse|rmsle|rmsd"
    r"|mae|[sw]?mape|wape|mase|crps|brier|lpips|fid|toxic(ity)?|hallucinat(ed|ions?)|fail(ed|ures?)?|wrong|incorrect)\b"
)
#: Words that turn a loss into a gain, as in scikit-learn's neg_log_loss, or make it part of another name.
_GAIN = re.compile(
    r"\b(neg(ative)?(?! log likelihood)|no|not|non|free|minus|inverse|savings?|saved|reduction|improvement"
    r"|acc(uracy)?|auc|per seconds|on time|to pass|pass fail|win loss)\b"
)
#: With these, rows or groups of them are called weak.
_JUDGING_ROLES = ("by", "features", "time")


def require_direction(profile: InputProfile, options: Options) -> None:
    """A mean alone is the same in either direction, so it needs none."""
    judges = len(profile.models) > 1 or options.worst or any(key.startswith(_JUDGING_ROLES) for key in profile.extras)
    if options.lower_is_better is not None or not judges:
        return
    names = [str((model["values"].names or [name])[0]) for name, model in profile.models.items()]
    if all(map(_suggests_a_loss, names)):
        raise InputError(
            f"The values are called {listed(list(dict.fromkeys(names)))}, which suggests that lower is better. Pass "
            "`lower_is_better=True` if it is, or `lower_is_better=False` if higher is."
        )


def _suggests_a_loss(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[^A-Za-z]+", " ", name).lower().strip()
    return bool(_LOSS.search(words)) and not _GAIN.search(words)

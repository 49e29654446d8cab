"""`--help` and `help()` lead with what a new user needs, and their examples run."""

import inspect
import pydoc
import shlex

import numpy as np
import pytest

import calipers as cp
from calipers.cli.flags import COMMANDS, EXAMPLES, parser_of
from calipers.cli.main import run


def test_each_example_of_the_command_is_shown_and_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    risk = rng.random(400)
    label, rough = rng.random(400) < risk, risk / 2 + rng.random(400) / 2
    for name, columns in {
        "preds": {"label": label, "proba": risk, "p": risk, "old": rough, "new": risk},
        "old": {"id": range(400), "label": label, "proba": rough},
        "new": {"id": range(400), "label": label, "proba": risk},
        "sales": {"sold": 9 * risk, "forecast": 9 * rough},
    }.items():
        np.savetxt(f"{name}.csv", np.transpose([*columns.values()]), "%g", ",", header=",".join(columns), comments="")
    for command in COMMANDS:
        for example in EXAMPLES[command]:
            assert f"\n  calipers {command} {example}\n" in parser_of(command).format_help()
            words = shlex.split(example.replace(".html", ".txt"), comments=True)  # drawing is tested elsewhere
            assert run([command, *words]) == 0, capsys.readouterr()


@pytest.mark.parametrize("name", ["evaluate", "compare", "cross_validate", "calibrate"])
def test_help_shows_the_keywords_without_their_types(name):
    function = getattr(cp, name)
    assert "SupportsArray" not in pydoc.render_doc(function) and "cluster=None" in pydoc.render_doc(function)
    assert inspect.signature(function).parameters["cluster"].annotation is not inspect.Parameter.empty


@pytest.mark.parametrize("name", [name for name in cp.__all__ if name != "metrics"])
def test_each_public_name_has_an_example(name):
    assert ">>> " in inspect.getdoc(getattr(cp, name))

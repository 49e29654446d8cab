"""A saved report survives formatting, and damage to one is named."""

import json
import random
from pathlib import Path

import numpy as np
import pytest
from cases import case

import calipers as cp
from calipers.cli.main import run

STORED = Path(__file__).parents[1] / "large" / "stored"
RNG = np.random.default_rng(0)
P = RNG.random(240)
Y = RNG.random(240) < P
BY = {"z": np.arange(240) % 3 * 5, "a": P * 130 - 20}
RESULTS = {
    "classes": lambda: cp.evaluate(
        np.resize(["c", "b", "a"], 240),
        proba=RNG.dirichlet([1] * 3, 240),
        classes=["c", "a", "b"],
        worst=2,
        by={"same": np.resize(["a", "b", "c", "c"], 240)},
    ),
    "labels": lambda: cp.evaluate(**case("multilabel")),
    "regression": lambda: cp.evaluate(**case("regression"), by=BY, metrics=["spearman", "pinball(0.9)"]),
    "comparison": lambda: cp.compare(Y, proba={"z": P.round(1), "m": P, "a": P**2}, by=BY),
    "map": lambda: cp.calibrate(Y, proba=P),
}


def reformatted(text):
    """As jq or JavaScript would leave it: sorted, indented, and 1.0 written as 1."""
    plain = json.loads(text, parse_float=lambda number: int(x) if (x := float(number)).is_integer() else x)
    return json.dumps(plain, indent=2, sort_keys=True, ensure_ascii=False)


@pytest.mark.parametrize("name", RESULTS)
def test_formatting_changes_nothing(name, tmp_path, capsys):
    result, path = RESULTS[name](), tmp_path / "r.json"
    result.save(path)
    for text, encoding in ((path.read_text(), "utf-8-sig"), (result.to_json(), "utf-16")):
        path.write_text(reformatted(text), encoding=encoding)
        loaded = cp.load(path)
        assert loaded == result and loaded.to_text(all=True) == result.to_text(all=True)
        assert list(loaded.flat(all=True).items()) == list(result.flat(all=True).items())
    assert run(["report", str(path)]) == 0 and result.to_text().split()[:5] == capsys.readouterr().out.split()[:5]


@pytest.mark.parametrize("name", RESULTS)
def test_whole_numbers_may_be_written_with_a_fraction(name, tmp_path):
    result, path = RESULTS[name](), tmp_path / "r.json"
    result.save(path)
    path.write_text(json.dumps(json.loads(path.read_text(), parse_int=float)))
    assert cp.load(path) == result and str(cp.load(path)) == str(result) and run(["report", str(path)]) == 0


def test_every_kind_of_result_is_found_sound(tmp_path):
    from sklearn.dummy import DummyClassifier
    from sklearn.model_selection import GridSearchCV

    rows, X = np.arange(240), P[:, None]
    for result in (
        cp.evaluate(Y, proba=P, time=np.datetime64("2026-01-01") + rows // 4, features={"p": P}, cluster=rows // 2),
        cp.evaluate(Y, score=np.where(P > 0.9, np.inf, P), costs={"fn": P, "fp": 1}, weight=P),
        cp.evaluate(Y, proba=P, fold=rows % 3, threshold="f1"),
        cp.evaluate(**case("multilabel"), threshold="f1"),
        cp.evaluate(**case("two targets"), metrics=cp.function_metric(lambda y, pred: np.mean(y > pred), name="under")),
        cp.evaluate(values=np.where(rows < 99, P, np.nan), proxy=P.round(1)),
        cp.compare(values={"b": P, "a": Y}, worst=1),
        cp.compare_reports({"b": cp.evaluate(Y, P > 0.5), "a": cp.evaluate([1], [1], classes=[0, 1])}),
        cp.cross_validate(DummyClassifier(), X, Y, cv=2, repeats=1, sizes=[0.5, 1]),
        cp.compare_search(GridSearchCV(DummyClassifier(), {"strategy": ["prior", "uniform"]}, cv=2).fit(X, Y)),
    ):
        (tmp_path / "r.json").write_text(reformatted(result.to_json()))
        loaded = cp.load(tmp_path / "r.json")
        assert loaded == result and loaded.to_text(all=True) == result.to_text(all=True)
        assert loaded.to_csv() == result.to_csv() and loaded.flat() == result.flat()


def test_the_command_compares_reformatted_reports(tmp_path, capsys):
    for name, scores in {"old": 1 - P, "new": P}.items():
        (tmp_path / f"{name}.json").write_text(reformatted(cp.evaluate(Y, proba=scores).to_json()), "utf-8-sig")
    assert run(["compare", str(tmp_path / "old.json"), str(tmp_path / "new.json")]) == 0
    assert '"new" scores better' in capsys.readouterr().out


@pytest.mark.parametrize("name", ["report-1.json", "comparison-1.json"])
def test_an_earlier_releases_file_may_be_sorted(name, tmp_path):
    (tmp_path / name).write_text(reformatted((STORED / name).read_text()))
    found, expected = cp.load(tmp_path / name), cp.load(STORED / name)
    assert found.to_text() == expected.to_text() and found.flat(all=True) == expected.flat(all=True)


def test_curves_are_never_shown_under_another_label(tmp_path):
    given = case("multilabel")
    plain = cp.evaluate(**given, classes=list("zyxwvuts")[: given["truth"].shape[1]]).to_dict()
    del plain["order"]
    (tmp_path / "r.json").write_text(json.dumps(plain, sort_keys=True))
    loaded = cp.load(tmp_path / "r.json")
    assert "class_curves" in plain["curves"].keys() - loaded.curves.keys() and "left out" in loaded.notes[-1]


def damaged(text, rng):
    """One entry, at any depth, is removed or replaced."""
    parent = plain = json.loads(text)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.8):
            break
        parent = parent[key]
    if rng.random() < 0.3:
        del parent[key]
    else:
        parent[key] = rng.choice([None, "x", -3, 0.123, 1e308, [], {}, [[1]], {"x": 1}])
    return json.dumps(plain)


@pytest.mark.parametrize("name", RESULTS)
def test_any_damage_to_a_saved_file_is_refused(name, tmp_path):
    result, path, rng = RESULTS[name](), tmp_path / "r.json", random.Random(0)
    result.save(path)
    text = path.read_text()
    for _ in range(8):
        at = rng.randrange(len(text))
        for bad in (damaged(text, rng), text[:at], text[:at] + rng.choice("0123456789x") + text[at + 1 :]):
            path.write_text(bad)
            try:
                assert cp.load(path) == result  # such as a digit beyond a float's precision
            except cp.InputError as error:
                assert "r.json" in str(error)
    path.write_text(text.replace('"rows": 240', '"rows": 241', 1))
    with pytest.raises(cp.InputError, match="is not as it was saved"):
        cp.load(path)


@pytest.mark.parametrize("name", ["classes", "regression"])
def test_without_checksums_a_file_is_refused_or_works(name, tmp_path, trials=20):
    text, path, rng, refused = RESULTS[name]().to_json(), tmp_path / "r.json", random.Random(1), 0
    for _ in range(trials):
        path.write_text(damaged(text, rng))
        try:
            loaded = cp.load(path)
        except cp.InputError:
            refused += 1
        else:
            assert loaded.to_markdown(all=True) and loaded.to_csv() and loaded.to_json()
    assert refused > trials / 3

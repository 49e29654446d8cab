"""What the page says, read from its HTML."""

import html
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from page_cases import AWKWARD_CASES, FIVE, ODD, fraud, outliers, sigmoid, three_models, unequal_classes
from searches import neighbours_search

import calipers as cp
from calipers.formulas import METRICS
from calipers.results.digits import interval_text, value_text
from calipers.results.estimates import ByMetric

EVERY_CASE = {case.__name__: case for case in FIVE + AWKWARD_CASES} | ODD


def text_of(result, section=None):
    page = result.to_html()
    if section:
        page = re.search(f'<section id="{section}">.*?</section>', page, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]*>", " ", page, flags=re.S)).split())


@pytest.mark.parametrize("name", EVERY_CASE)
def test_a_saved_result_gives_the_same_small_page(name, tmp_path):
    result = EVERY_CASE[name]()
    result.save(tmp_path / "saved.json")
    page, loaded = result.to_html(), cp.load(tmp_path / "saved.json")
    assert loaded.to_html() == page
    assert loaded._repr_html_() == result._repr_html_()
    assert len(page.encode()) < 400_000
    assert not re.search(
        r"\bnan\b|\bNone\b(?!:)|inf%", re.sub(r'data-key="nan"|<style.*?</style>', "", page, flags=re.S)
    )
    assert len(re.findall(r'role="img" aria-label="[^"]{30,}"', page)) == page.count("<figure")


def test_the_sections_come_in_reading_order():
    sections = re.findall(r'<section id="(\w+)"', fraud().to_html())
    assert sections == ["findings", "metrics", "explorer", "figures", "classes", "slices", "methods"]


def test_every_metric_has_its_value_interval_and_meaning():
    report = fraud()
    text = text_of(report, "metrics")
    for name, found in report.metrics.items():
        fair = report.cross_fitted.get(name)
        numbers = " ".join(f"{value_text(each)} {interval_text(each)}" for each in (found, fair) if each)
        assert f"{METRICS[name].meaning} {numbers}" in text


def test_a_comparison_shows_each_difference():
    comparison = three_models()
    text = text_of(comparison, "differences")
    for gaps in comparison.differences.values():
        gap = gaps["roc_auc"]
        assert f"{value_text(gap, True)} {interval_text(gap, True)} {gap.verdict}" in text


def test_gates_bounds_reasons_and_left_out_rows_are_shown():
    report = cp.evaluate([0, 1, 1, 0, None], proba=[0.1, 0.4, 0.3, 0.2, 0.5], missing="drop")
    report.checks = [report.check("recall>=0.99")]
    report.metrics = ByMetric({**report.metrics, "roc_auc": replace(report["roc_auc"], bound=2e-5)})
    report.notes = ["Took <b>p</b> as the probability."]
    assert report.checks[0].message in text_of(report, "gates")
    assert f"Undefined, since {report['precision'].reason}." in text_of(report, "metrics")
    assert "Within 2.0e-05 of exact" in text_of(report, "metrics")
    assert "1 further row was left out (1 missing)." in text_of(report, "methods")
    assert report.notes[0] in text_of(report, "methods")


@pytest.mark.parametrize(
    ("name", "said", "unsaid"),
    [
        ("fraud", ["200,000 rows", "minimise the cost", "cost 50", "DeLong", "Wilson", "independent"], ["cluster"]),
        ("weights and clusters", ["90% confidence", "sampling weights", "within 50 clusters"], ["independent"]),
        ("logits", ["its logit was at least", "maximise precision subject to recall ≥ 0.9", "beta of 2"], ["slice"]),
        ("three_models", ["3 models", 'compared with "logistic"', "McNemar", "Holm", "Benjamini"], ["cross-fitted"]),
        ("tuned models", ["own threshold", "cross-fitted"], ["Holm"]),
        ("targets", ["5 targets"], ["threshold"]),
    ],
)
def test_the_methods_describe_what_was_done(name, said, unsaid):
    text = text_of(EVERY_CASE[name](), "methods")
    assert [words for words in said if words not in text] == []
    assert [words for words in unsaid if words in text] == []


def test_the_text_alternative_names_the_worst_rows():
    worst = outliers().curves["points"]["truth"][0]
    assert f"for a truth of {worst:,.0f}" in outliers().to_html()


def test_many_classes_show_the_worst_and_say_so():
    truth = np.arange(50_000).repeat(2)
    report = cp.evaluate(truth, np.where(truth == 31_337, 7, truth))
    text = text_of(report, "classes")
    assert "The 150 worst of 50,000 classes" in text
    assert "F1 31337 2 7 (100%) n/a" in text
    assert len(report.to_html()) < 200_000


def test_each_of_the_worst_classes_says_what_it_is_taken_for():
    text = text_of(unequal_classes(), "classes")
    assert all(f"species {index} 10 species 0{index - 50} (" in text for index in range(116, 120))


def test_clinical_names_can_be_searched_for():
    for section in ("metrics", "explorer"):
        assert all(name in text_of(fraud(), section) for name in ("Recall (sensitivity)", "Precision (PPV)"))
    assert "Recall (sensitivity)" in text_of(three_models())


def test_the_page_opens_with_its_input_and_the_version(tmp_path):
    (path := tmp_path / "a&b.csv").write_text("y,old,new\n" + "0,0.2,0.3\n1,0.7,0.6\n" * 5)
    for result in (cp.evaluate("y", proba="old", data=path), cp.compare("y", proba=["old", "new"], data=path)):
        assert re.search(rf"Calipers {re.escape(cp.__version__)} · Model \w+ of a&b.csv", text_of(result)[:200])


def test_a_verdict_tells_apart_long_names_that_differ_at_the_end():
    truth, stem = np.arange(50) / 7, "model_" * 12
    verdict = cp.compare(truth, {f"{stem}old": truth * 2, f"{stem}new": truth + 0.1}).verdict
    assert '_old"' in verdict and '_new"' in verdict


def test_a_search_names_the_version_and_values_have_no_key_for_a_baseline():
    search = cp.compare_search(neighbours_search(np.random.default_rng(0), 3, rows=40))
    assert f"Calipers {cp.__version__} ·" in text_of(search)
    key = "<u></u>baseline"
    assert key in fraud().to_html() and key not in cp.evaluate(values=np.arange(20) / 3).to_html()


def test_many_slices_show_the_worst_and_say_so():
    rng, shop = np.random.default_rng(0), np.arange(400).repeat(10)
    truth = rng.normal(size=len(shop))
    report = cp.evaluate(truth, truth + rng.normal(size=len(shop)) * np.where(shop == 123, 9, 1), by={"shop": shop})
    total = len(report.slices["shop"])
    assert f"The 150 worst of {total} slices" in text_of(report, "slices")
    assert f"the 20 worst of {total} slices" in text_of(report, "slices")
    assert re.search(r'<th scope="row" data-key="\d+">(\d+)', report.to_html())[1] == "123"


def test_many_models_are_all_ranked_and_the_best_are_drawn():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 300)
    models = {f"m{skill}": sigmoid(rng.normal(size=300) + (truth - 0.5) * skill / 10) for skill in range(40)}
    comparison = cp.compare(truth, proba=models)
    assert set(re.findall(r"m\d+", text_of(comparison, "leaderboard"))) == set(models)
    assert "ROC curve: 6 of 40 models" in text_of(comparison, "figures")
    assert len(comparison.to_html()) < 400_000


def test_six_models_with_every_threshold_make_a_small_page_with_short_headings():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 1000)
    models = {
        f"{'long/' * 8}{skill}{'/name' * 8}": sigmoid(rng.normal(size=1000) + truth * skill) for skill in range(6)
    }
    page = cp.compare(truth, proba=models).to_html()
    headings = re.findall(r'<th scope="col" class="r"><span class="name">(.*?)<', page)
    assert len(page.encode()) < 400_000 and len(set(headings)) == 4 and max(map(len, headings)) <= 28


def test_characters_that_cannot_be_written_or_that_reverse_text_are_spelt_out():
    page = cp.evaluate(["a\u202eb", "c\x1b", "d"], ["a\u202eb", "d", "d"]).to_html()
    assert "a\\u202eb" in page
    assert "\u202e" not in page
    assert "\x1b" not in page


def test_the_page_needs_no_matplotlib_and_saved_figures_need_no_pyplot(tmp_path):
    script = """
import sys, calipers as cp
from calipers.render.plots import save_plots
report = cp.evaluate([0, 1, 1], [0, 1, 0])
report.to_html(), report._repr_html_()
assert "matplotlib" not in sys.modules
assert save_plots(report, sys.argv[1], "png") and "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path], check=False).returncode == 0


def test_a_notebook_names_the_call_that_shows_everything():
    rows = np.arange(300)
    shown = cp.evaluate(rows % 2, rows % 2 * (rows % 10 > 1), by=rows % 3)._repr_html_()
    assert "<code>to_text(all=True)</code>" in shown and "<code>all=True" not in shown

"""Intervals along curves, the parts of a loss, and what a paper needs.

Pinned numbers are from pROC 1.19.1, R's glm, loess and isoreg, and dcurves 1.1.7, on the rows below.
"""

import csv
import io
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy.special import expit
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import brier_score_loss, log_loss

import calipers as cp
from calipers.inference.threshold_intervals import RATES
from calipers.render.plots.kinds import chart_of

INDEX = np.arange(400)
P = 0.02 + 0.9 * (INDEX * 37 % 400 / 400) ** 2
Y = (INDEX * INDEX * 7 + INDEX * 13) % 101 / 101 < 0.05 + 0.8 * P
WEIGHT = np.random.default_rng(0).lognormal(0, 0.8, 400)
AT = [0.1, 0.3, 0.6]


def table_of(report, at=AT):
    return {name: np.array(column, float) for name, column in report.thresholds(at=at).to_pydict().items()}


def test_rates_agree_with_proc_and_dcurves():
    table = table_of(cp.evaluate(Y, proba=P))
    assert table["recall"] == approx([0.897058823529, 0.720588235294, 0.448529411765])
    assert table["specificity"] == approx([0.401515151515, 0.704545454545, 0.935606060606])
    assert table["precision"] == approx([0.435714285714, 0.556818181818, 0.782051282051])
    assert table["npv"] == approx([0.883333333333, 0.830357142857, 0.767080745342])
    assert table["net_benefit"] == approx([0.2611111111111112, 0.16142857142857145, 0.08875])
    assert table["net_benefit_all"] == approx([0.2666666666666667, 0.05714285714285716, -0.65])
    # ci.thresholds is a bootstrap, here of 4,000 samples. Its limits move in steps of one row, 0.007 of the recall.
    assert table["recall_low"] == approx([0.8456, 0.6397, 0.3676], abs=0.015)
    assert table["recall_high"] == approx([0.9412, 0.8015, 0.5294], abs=0.015)
    assert table["specificity_low"] == approx([0.3409, 0.6477, 0.9053], abs=0.015)
    assert table["specificity_high"] == approx([0.4583, 0.7576, 0.9621], abs=0.015)


def test_bands_agree_with_r():
    report = cp.evaluate(Y, proba=P)
    roc, curve = report.bands["roc"], report.bands["calibration"]
    low, high = (np.interp([0.1, 0.3, 0.5], roc["fpr"], roc[name]) for name in ("recall_low", "recall_high"))
    assert [*low, *high] == approx([0.3971, 0.6250, 0.7647, 0.5956, 0.8162, 0.9046], abs=0.025)  # ci.se
    smooth = {name: np.interp(AT, curve["predicted"], column) for name, column in curve.items()}
    assert smooth["observed"] == approx([0.157694396424, 0.302948398993, 0.524079894416], abs=1e-3)
    # R takes one variance for all rows, where each has its own here.
    assert (smooth["observed_high"] - smooth["observed_low"]) / 3.92 == approx([0.0305, 0.0448, 0.0405], rel=0.25)
    assert report.bands["split"]["miscalibration"][1] == approx(0.0128989641639)
    line = cp.calibrate(Y, proba=P).map.curves[0]
    assert (line.intercept, line.slope) == approx((-0.00552752693779, 0.75275478717118))


@pytest.mark.parametrize("more", [{}, {"weight": WEIGHT}, {"cluster": INDEX // 8, "weight": WEIGHT}])
def test_every_rate_has_an_interval_that_survives_saving(more, tmp_path):
    report = cp.evaluate(Y, proba=P, threshold=0.3, costs={"fn": 4, "fp": 1}, beta=2, **more)
    table = table_of(report)
    for name in RATES:
        assert (table[f"{name}_low"] < table[name]).all() and (table[name] < table[f"{name}_high"]).all()
        if name in report:
            assert (table[f"{name}_low"][1], table[f"{name}_high"][1]) == (report[name].low, report[name].high)
    # A report without that threshold finds nearly the same interval by the table's own method.
    other = table_of(cp.evaluate(Y, proba=P, threshold=0.9, costs={"fn": 4, "fp": 1}, beta=2, **more))
    assert all(other[name] == approx(table[name], abs=0.025 if "cost" in name else 0.01) for name in table)
    report.save(tmp_path / "report.json")
    for copy in (cp.load(tmp_path / "report.json"), pickle.loads(pickle.dumps(report))):
        assert copy == report and all(table_of(copy)[name] == approx(table[name]) for name in table)


def test_tables_and_bands_agree_with_the_metrics():
    names = ["net_benefit(0.1)", "recall_at_specificity(0.9)", "ici", "oe_ratio"]
    asked, plain = (cp.evaluate(Y, proba=P, weight=WEIGHT, metrics=metrics) for metrics in (names, None))
    for band, across, name, metric in [("decision", "probability", "net_benefit", 0), ("roc", "fpr", "recall", 1)]:
        table = plain.bands[band]
        limits = [np.interp(0.1, table[across], table[f"{name}_{end}"]) for end in ("low", "high")]
        assert limits == approx([asked[names[metric]].low, asked[names[metric]].high])
    assert [plain.bands["summary"][name][0] for name in names[2:]] == approx([asked[name].value for name in names[2:]])


def test_copies_of_a_row_in_one_cluster_add_no_precision():
    once = cp.evaluate(Y, proba=P)
    copied = cp.evaluate(Y.repeat(6), proba=P.repeat(6), cluster=INDEX.repeat(6))
    for name in set(RATES) - {"cost", "fbeta"}:
        widths = [t[f"{name}_high"] - t[f"{name}_low"] for t in map(table_of, (once, copied))]
        assert widths[1] == approx(widths[0], rel=0.06), name
    for band, name in [
        ("roc", "recall"),
        ("pr", "precision"),
        ("decision", "net_benefit"),
        ("calibration", "observed"),
    ]:
        widths = [np.median(r.bands[band][f"{name}_high"] - r.bands[band][f"{name}_low"]) for r in (once, copied)]
        assert widths[1] == approx(widths[0], rel=0.12), band


@pytest.mark.parametrize("cluster", [None, INDEX // 4])
def test_a_set_prevalence_is_not_sampled(cluster):
    report = cp.evaluate(Y, proba=P, prevalence=0.1, cluster=cluster)
    table, band = table_of(report), report.bands["decision"]
    assert table["net_benefit_all_low"] == approx(table["net_benefit_all_high"])
    assert np.interp(AT, band["probability"], band["net_benefit_low"]) == approx(table["net_benefit_low"])


def test_one_cluster_gives_no_band():
    report = cp.evaluate(Y, proba=P, cluster=np.ones(400))
    assert np.isnan(table_of(report)["recall_low"]).all() and "pointwise" not in report.methods()
    assert "pointwise" not in "".join(chart_of(report, kind).caption for kind in ("roc", "pr", "decision", "risks"))


def test_printing_computes_no_band():
    report = cp.evaluate(Y, proba=P)
    assert str(report) and not report.bands._made
    for kind in ("roc", "pr", "decision", "risks"):
        assert chart_of(report, kind).marks[0].label == "Pointwise 95% band"


@pytest.mark.parametrize(("name", "loss"), [("log_loss", log_loss), ("brier", brier_score_loss)])
def test_the_parts_of_a_loss(name, loss):
    parts = [f"{name}_miscalibration", f"{name}_discrimination"]
    report = cp.evaluate(Y, proba=P.round(2), weight=WEIGHT, metrics=parts)
    best = IsotonicRegression().fit_transform(P.round(2), Y, sample_weight=WEIGHT)
    miscalibration, discrimination = (report[part].value for part in parts)
    assert miscalibration == approx(report[name].value - loss(Y, best, sample_weight=WEIGHT))
    assert miscalibration - discrimination + report[name].baseline == approx(report[name].value)
    assert report.bands["split"]["discrimination"][int(name == "brier")] == approx(discrimination)


def test_the_finding_and_the_verdict_use_the_parts():
    rng = np.random.default_rng(1)
    z, noise = rng.normal(-1, 1, (2, 8000))
    truth, sound, bold = rng.random(8000) < expit(z + noise + 1), expit(z + noise + 1), expit(2 * (z + noise + 1))
    found = next(each for each in cp.evaluate(truth, proba=bold).findings if each.code == "miscalibrated")
    assert found.evidence["share_of_log_loss"] == approx(1 - log_loss(truth, sound) / log_loss(truth, bold), abs=0.01)
    assert "cp.calibrate" in found.message
    for other, words in [(0.85 * z, "mostly discrimination"), (3 * z + 2.2 * noise + 2.2, "mostly calibration")]:
        assert words in cp.compare(truth, proba={"a": sound, "b": expit(other)}).verdict


def test_the_table_is_safe_in_a_spreadsheet(tmp_path):
    groups = np.array(["=SUM(A1)", " @x", "-3", "a,\n+b"])[INDEX % 4]
    report = cp.evaluate(Y, proba=P, by=groups, metrics=["oe_ratio"])
    report.save(tmp_path / "table.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "table.csv").read_text(encoding="utf-8-sig"))))
    assert [row["metric"] for row in rows[:2]] == ["log_loss", "oe_ratio"]
    assert float(rows[1]["low"]) == report["oe_ratio"].low and "kappa" not in {row["metric"] for row in rows}
    assert {row["label"] for row in rows} == {"", "'=SUM(A1)", "' @x", "-3", "a,\\n+b"}
    assert len(report.to_csv(all=True).splitlines()) == report.to_table().num_rows + 1


def test_the_figures_save_as_one_pdf_and_the_methods_keep_their_version(tmp_path, monkeypatch):
    report = cp.evaluate(Y, proba=P, level=0.9)
    report.save(tmp_path / "figures.pdf")
    pdf = (tmp_path / "figures.pdf").read_bytes()
    assert pdf.count(b"/Type /Page ") == 9 and b"/Type3" not in pdf
    report.save(tmp_path / "report.json")
    version = cp.__version__
    monkeypatch.setattr(cp, "__version__", "99")
    methods = cp.load(tmp_path / "report.json").methods()
    assert f"Calipers {version} on 400 rows" in methods and "Two-sided 90%" in methods and "loess" in methods
    assert "loess" not in cp.evaluate(Y, score=P).methods() and "pointwise" not in cp.evaluate(Y, P > 0.5).methods()


def test_intervals_follow_the_columns_of_earlier_releases():
    names = cp.evaluate(Y, proba=P, beta=2, costs={"fn": 5, "fp": 1}).thresholds().column_names
    released = "threshold tp fp fn tn precision recall specificity npv fpr fnr f1 fbeta cost accuracy flagged lift"
    assert names[:20] == [*released.split(), "net_benefit", "net_benefit_all", "probability"]

"""The figures that Matplotlib paints."""

import io
import re

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from page_cases import (
    AWKWARD,
    LONG_NAMES,
    ODD,
    awkward_classes,
    awkward_models,
    eight_models,
    fraud,
    fraud_rows,
    learning_curves,
    many_classes,
    multilabel,
    outliers,
    three_models,
    unequal_classes,
    zero_rows,
)
from searches import neighbours_search
from sklearn import metrics

import calipers as cp
from calipers.render.plots import save_plots
from calipers.render.plots.cutoffs import distributions
from calipers.render.plots.histogram import threshold_places
from calipers.render.plots.kinds import KINDS, chart_of, gallery
from calipers.render.plots.models import PlottedModels
from calipers.render.plots.painter import Painter
from calipers.render.plots.scales import Scale
from calipers.results.names import shortened_apart


def drawn(result, kind, **options):
    return result.plot(kind, Figure().add_subplot(), **options)


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label)).get_xydata()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def rows(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.fixture(scope="module")
def tied():
    rng = np.random.default_rng(0)
    truth = rng.integers(0, 2, 300)
    chances = (0.3 * truth + 0.7 * rng.random(300)).round(1)
    return truth, chances, cp.evaluate(truth, proba=chances)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_draws_on_the_given_axes_and_leaves_the_style_alone(kind):
    special = {"differences": three_models, "predicted": outliers, "residuals": outliers}
    special["values"] = lambda: cp.evaluate(values=np.arange(20) / 3)
    special["periods"] = lambda: cp.evaluate([0, 1] * 4, [0, 1, 1, 1] * 2, time=["2026-01-01", "2026-01-02"] * 4)
    special["learning"] = learning_curves
    special["parameters"] = lambda: cp.compare_search(neighbours_search(np.random.default_rng(0), 12, rows=40))
    result = special.get(kind, fraud)()
    ax, before = Figure().add_subplot(), matplotlib.rcParams.copy()
    assert result.plot(kind, ax) is ax
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=40)
    assert ax.get_title()
    assert ax.get_xlabel()
    assert dict.items(matplotlib.rcParams) == dict.items(before)


def test_a_new_figure_belongs_to_pyplot():
    from matplotlib import pyplot

    matplotlib.use("agg")
    figure = fraud().plot("roc").figure
    assert figure.number in pyplot.get_fignums()
    pyplot.close(figure)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ODD)
def test_odd_results_have_sound_axes(name):
    for exhibit in gallery(ODD[name]()):
        for scale in (exhibit.chart.x, exhibit.chart.y):
            assert scale.position([scale.low, scale.high]) == pytest.approx([0, 1])
            assert all(-1e-6 <= scale.position(value) <= 1 + 1e-6 for value, _ in scale.ticks())
            assert len({(value < 0, text) for value, text in scale.ticks()}) == len(scale.ticks()) > 0


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "name", ["one row", "rare and underflowing", "infinite scores", "huge values", "wild prediction"]
)
def test_matplotlib_paints_odd_results_without_a_warning(name):
    for exhibit in gallery(ODD[name]()):
        ax = Painter(exhibit.chart, Figure().add_subplot()).paint(legend_below=True)
        ax.figure.draw_without_rendering()
        assert ax.get_xlim() == pytest.approx((exhibit.chart.x.low, exhibit.chart.x.high))


def test_the_areas_under_the_drawn_curves_are_the_metrics(tied):
    truth, chances, report = tied
    for kind, reference in (("roc", metrics.roc_auc_score), ("pr", metrics.average_precision_score)):
        x, y = line(drawn(report, kind), "Model").T
        assert np.trapezoid(y, x) == pytest.approx(reference(truth, chances))


def test_a_logarithmic_axis_keeps_the_area_and_bends_the_ties(tied):
    x, y = line(drawn(tied[2], "roc", log=True), "Model").T
    assert np.trapezoid(y, x) == pytest.approx(tied[2]["roc_auc"].value)
    assert len(x) > 50


def test_the_decision_curve_is_exact_between_tied_scores(tied):
    truth, chances, report = tied
    risks, benefits = line(drawn(report, "decision"), "Model").T
    flagged = chances >= risks[:, None]
    assert benefits == pytest.approx((flagged @ truth - flagged @ (1 - truth) * risks / (1 - risks)) / len(truth))


def test_a_threshold_has_the_recall_of_the_scores_that_reach_it(tied):
    truth, chances, report = tied
    x, y = line(drawn(report, "thresholds"), "Recall")[::-1].T
    for threshold in (0.25, 0.45, 0.85):
        assert np.interp(threshold, x, y) == pytest.approx(metrics.recall_score(truth, chances >= threshold))


def test_the_operating_point_has_its_intervals():
    report = fraud()
    ax, x, y = drawn(report, "pr"), report["recall"], report["precision"]
    assert line(ax, "Threshold").tolist() == [[x.value, y.value]]
    ends = [[[x.low, y.value], [x.high, y.value]], [[x.value, y.low], [x.value, y.high]]]
    assert np.array(ax.collections[1].get_segments()).tolist() == ends


def test_rare_events_get_axes_that_spread_them(tied):
    expected = {"roc": "log", "gain": "log", "decision": "log", "calibration": "logit", "scores": "logit"}
    assert {kind: drawn(fraud(), kind).get_xscale() for kind in expected} == expected
    assert {drawn(tied[2], kind).get_xscale() for kind in expected} == {"linear"}
    assert drawn(fraud(), "roc", log=False).get_xscale() == "linear"


def test_the_scores_figure_counts_each_region():
    truth, chances, _ = fraud_rows()
    missed = np.sum((truth == "fraud") & (chances < fraud().threshold))
    assert f"False negatives {missed:,}" in [text.get_text() for text in drawn(fraud(), "scores").texts]


def test_a_large_matrix_shows_the_worst_classes_however_small_with_all_their_rows():
    report = unequal_classes()
    ax = drawn(report, "confusion")
    pairs = {(f"species {index}", f"species 0{index - 50}") for index in range(116, 120)}
    assert set(zip(rows(ax)[:8:2], rows(ax)[1:8:2], strict=True)) == pairs
    for row, label in enumerate(rows(ax)):
        assert sum(int(text.get_text()) for text in ax.texts if text.xy[1] == row) == report.classes[label].support


@pytest.mark.parametrize("share", [0.3, 0.03])
@pytest.mark.parametrize("threshold", [0.0, 1e-6, 1.0])
def test_exact_zeros_and_ones_are_drawn_on_their_own_side_of_the_threshold(share, threshold):
    truth, chances = zero_rows(share)
    marks = chart_of(cp.evaluate(truth, proba=chances, threshold=threshold), "scores").marks
    at = next(mark.x[0] for mark in marks if getattr(mark, "label", "").startswith("Threshold"))
    for mark, own in zip(marks[1:3], (truth, ~truth), strict=True):
        middles, heights = (mark.x[0][1:-1:2] + mark.x[0][2::2]) / 2, np.abs(mark.y[0][1:-1:2])
        assert heights[middles >= at].sum() == pytest.approx(np.mean(chances[own] >= threshold), abs=0.01)


@pytest.mark.parametrize("kind", ["proba", "score"])
@pytest.mark.parametrize(("rows", "dtype"), [(900, np.float64), (20_000, np.float32)])
def test_piles_of_tied_scores_are_drawn_on_their_own_side_of_every_threshold(kind, rows, dtype):
    rng = np.random.default_rng(0)
    truth, scores, weights = rng.random(rows) < 0.4, rng.random(rows), rng.uniform(0.5, 2, rows)
    for value, own in ((1e-6, ~truth), (0.5, ~truth), (0.501, truth), (0.7, truth), (0.7249, ~truth), (0.9999, truth)):
        scores[own & (rng.random(rows) < 0.2)] = value
    report = cp.evaluate(truth, **{kind: scores.astype(dtype)}, weight=weights)
    chart, table = distributions(PlottedModels.of(report)), report.curves["thresholds"]
    places = threshold_places(report, chart.x)
    assert (np.diff(places) <= 0).all() and "narrow bar" in chart.caption
    assert np.abs(places - chart.x.position(table["threshold"])).max() < 0.03
    for mark, rate in zip(chart.marks[:2], ("recall", "fpr"), strict=True):
        corners, heights = chart.x.position(mark.x[0][::2]), np.abs(mark.y[0][1:-1:2])
        tall = heights > 0.08
        sides = corners[np.diff(tall, prepend=False, append=False)].reshape(-1, 2)
        assert len(sides) == 3 and np.ptp(sides, axis=1).max() < 0.02
        leaps = (np.diff(table[rate]) > 0.08).nonzero()[0][::-1]
        assert (places[leaps + 1] <= sides[:, 0] + 1e-9).all() and (places[leaps] >= sides[:, 1] - 1e-9).all()


@pytest.mark.parametrize("labels", [1, 2])
def test_a_pile_among_many_scores_does_not_flatter_the_precision_recall_curve(labels):
    rng = np.random.default_rng(0)
    truth = rng.random((6000, labels)).squeeze() < 0.2
    scores = np.where(rng.random(truth.shape) < 0.5, 0.5, rng.normal(size=truth.shape) + 2 * truth)
    report = cp.evaluate(truth.astype(int), score=scores)
    marks = chart_of(report, "pr").marks
    curve = next(mark for mark in marks if ", AP" in mark.label)
    expected = metrics.average_precision_score(*(each.reshape(6000, -1)[:, 0] for each in (truth, scores)))
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(expected, abs=0.02)
    bands = [mark.x[0] for mark in marks if "band" in mark.label]
    assert len(bands) == 2 * (labels == 1) and not any(band.min() < 0.7 < band.max() for band in bands)


def test_separate_reports_each_have_the_lines_of_their_own_share_of_positives():
    rows = {"common": zero_rows(0.3), "rare": zero_rows(0.1)}
    both = cp.compare_reports({name: cp.evaluate(truth, proba=chances) for name, (truth, chances) in rows.items()})
    marks = [mark for kind in ("pr", "gain", "decision") for mark in chart_of(both, kind).marks]
    lines = {mark.label.split(",")[0]: mark for mark in marks}
    for name, (truth, _) in rows.items():
        found = lines[f"Guessing: {name}"].y[0], lines[f"Perfect: {name}"].x[1], lines[f"Act on all: {name}"].y[0]
        assert found == pytest.approx([truth.mean()] * 3, abs=1e-4)


def test_tuned_thresholds_are_drawn_by_the_difference_that_the_verdict_rests_on():
    truth, chances = zero_rows(rows=500)
    noisy = (chances + np.random.default_rng(1).random(500)) / 2
    both = cp.compare(truth, proba={"a": chances, "b": noisy}, costs={"fn": 5, "fp": 1})
    chart = chart_of(both, "differences")
    (value,) = (x for mark in chart.marks[-2:] for x in mark.x)
    assert value == both.cross_fitted["b"]["cost"].value != both.differences["b"]["cost"].value
    assert chart.title.endswith("cross-fitted")


def test_a_pile_in_a_class_of_little_weight_is_still_a_pile():
    rng = np.random.default_rng(0)
    truth, chances = rng.random(500) < 0.5, rng.random(500)
    chances[truth & (rng.random(500) < 0.2)] = 0.5
    assert "narrow bar" in chart_of(cp.evaluate(truth, proba=chances, prevalence=0.001), "scores").caption


def test_with_a_judge_the_page_tells_the_labelled_rows_counts_from_the_estimated_ones():
    truth, chances = zero_rows(rows=500)
    page = cp.evaluate(np.where(np.arange(500) < 150, truth, np.nan), proba=chances, proxy=truth * 1).to_html()
    assert "These counts are of the labelled rows alone" in page and "<h3>Confusion matrix" in page


def test_captions_say_what_a_judge_moves_and_that_labels_stand_alone():
    rng = np.random.default_rng(0)
    values = rng.random(400)
    judged = cp.evaluate(values=np.where(rng.random(400) < 0.3, values, np.nan), proxy=values**2)
    assert "The dot is the mean estimated with the judge" in chart_of(judged, "values").caption
    assert 'class="gauge' not in judged.to_html()
    truth = rng.integers(0, 2, (200, 3))
    chart = chart_of(cp.evaluate(truth, score=rng.random((200, 3))), "pr")
    assert "against the rest" not in chart.caption and f"(guessing {truth[:, 0].mean():.2g})" in chart.marks[0].label


@pytest.mark.parametrize(("digits", "weighted"), [(12, False), (3, False), (4, True)])
def test_the_stored_thresholds_hold_the_cheapest_of_all_however_many_rows(digits, weighted):
    rng = np.random.default_rng(digits)
    truth, weights = rng.random(150_000) < 0.4, rng.gamma(2, size=150_000) ** weighted
    scores = (rng.normal(size=len(truth)) + truth).round(digits)
    table = cp.evaluate(truth, score=scores, weight=weights if weighted else None).curves["thresholds"]
    run = np.unique(-scores, return_inverse=True)[1]
    tp, fp = (np.append(0, np.bincount(run, weights * own).cumsum()) for own in (truth, ~truth))
    assert table["hull"].all() and len(table["hull"]) < 600
    for miss in np.geomspace(0.02, 50, 200):
        assert (miss * table["fn"] + table["fp"]).min() == pytest.approx((miss * (tp[-1] - tp) + fp).min(), rel=1e-10)


def test_text_does_not_pay_for_the_curves():
    truth, chances = zero_rows()
    report, both = cp.evaluate(truth, proba=chances), cp.compare(truth, proba={"a": chances, "b": chances**2})
    assert str(report) and str(both)
    assert [each.curves._made for each in (report, *both.models.values())] == [{}] * 3


def test_the_stored_thresholds_hold_the_first_to_reach_a_round_recall():
    rng = np.random.default_rng(0)
    truth = np.arange(6000) < 2000
    table = cp.evaluate(truth, score=rng.normal(size=len(truth)) + truth).curves["thresholds"]
    assert {1600, 1700, 1800, 1900, 1980} <= set(table["tp"].tolist())


def test_each_of_many_labels_has_its_own_guessing_level():
    rng = np.random.default_rng(0)
    truth = rng.random((1000, 9)) < np.geomspace(0.5, 0.02, 9)
    report = cp.evaluate(truth.astype(int), score=rng.normal(size=truth.shape) + truth)
    lines = [mark for mark in chart_of(report, "pr").marks if hasattr(mark, "style")]
    levels = {mark.ink: mark.y[0] for mark in lines if mark.style == "dotted"}
    expected = {mark.ink: truth[:, int(mark.label[0])].mean() for mark in lines if mark.style == "thin"}
    assert len(expected) == 4 and levels == pytest.approx(expected | {"ink": truth.mean()})


def test_slices_of_many_models_name_those_left_out():
    chart = chart_of(eight_models(), "slices")
    names = {mark.label for mark in chart.marks if "…" in getattr(mark, "label", "")} - {chart.marks[0].label}
    assert chart.title.endswith("5 of 7 challengers") and len(names) == 5
    assert all(f"depth_{index}" in " ".join([chart.caption, *names]) for index in range(1, 8))


@pytest.mark.parametrize("limit", [6, 12, 28])
def test_different_names_are_shortened_differently(limit):
    rng = np.random.default_rng(limit)
    for _ in range(100):
        names = ["".join(np.where(rng.random(size) < 0.05, "b", "a")) for size in rng.choice([5, 40, 41], 8)]
        short = shortened_apart(names, limit)
        assert len(set(zip(names, short, strict=True))) == len(set(names)) == len(set(short))
        assert max(map(len, short)) <= limit


def test_long_names_stay_apart_in_legends_and_in_the_terminal():
    assert sum("AUC" in entry for entry in {text.split(" 0.")[0] for text in legend(drawn(eight_models(), "roc"))}) == 6
    text = cp.evaluate(LONG_NAMES[:4] * 3, LONG_NAMES[:3] * 4).to_text(width=70)
    header, *matrix = text.split("rows are the truth\n")[1].splitlines()[:5]
    for names in (header.split(), [row.split()[0] for row in matrix]):
        assert [re.findall(r"\d", name) for name in names] == [["0"], ["1"], ["2"], ["3"]]


def test_few_classes_get_a_curve_each_and_many_get_the_mean_and_the_worst():
    assert [entry.split(",")[0] for entry in legend(drawn(multilabel(), "pr"))] == list(multilabel().classes)
    classes = many_classes().classes
    worst = sorted(classes, key=lambda label: classes[label]["roc_auc"].value)[:4]
    assert [entry.split(",")[0] for entry in legend(drawn(many_classes(), "roc"))][:5] == [*worst, "Mean of 120"]


@pytest.mark.parametrize("kind", ["residuals", "predicted"])
def test_the_extreme_rows_are_drawn_and_the_rest_keep_most_of_the_room(kind):
    ax = drawn(outliers(), kind)
    extremes, (low, high) = line(ax, "The 10 largest")[:, 1], ax.get_ylim()
    assert np.sum(np.abs(extremes) > 6000) == 3
    assert low < extremes.min() < extremes.max() < high
    bulk = [[0, -200], [0, 200]] if kind == "residuals" else [[0, 50], [0, 900]]
    assert np.ptp((ax.transData - ax.transAxes).transform(bulk)[:, 1]) > 0.5
    assert drawn(outliers(), kind, squeeze=False).get_yscale() == "linear"


def test_models_side_by_side_share_their_axes():
    charts = [exhibit.chart for exhibit in gallery(awkward_models()) if exhibit.kind == "residuals"]
    assert len({chart.title for chart in charts}) == 3
    assert len({(chart.x, chart.y) for chart in charts}) == 1


def test_the_density_covers_every_row():
    rng = np.random.default_rng(0)
    truth, pred = rng.standard_t(3, (2, 3000))
    report = cp.evaluate(truth, pred)
    for kind, heights in (("residuals", pred - truth), ("predicted", truth)):
        cells = [c for c in drawn(report, kind, squeeze=False).collections for c in c.get_paths()]
        points = np.column_stack([pred, heights])
        assert np.any([cell.contains_points(points) for cell in cells], axis=0).all()


def test_slices_run_from_the_worst_and_options_choose_what_is_drawn():
    ax = drawn(fraud(), "slices")
    assert rows(ax)[0] == "Brazil"
    assert line(ax, "Flagged").tolist() == [[fraud().slices["country"]["Brazil"]["roc_auc"].value, 0]]
    assert drawn(fraud(), "slices", by="channel", metric="tpr", top=2).get_title() == (
        "Recall by channel: the 2 worst of 4 slices"
    )
    assert drawn(ODD["targets"](), "residuals", target=2).get_title() == "Residuals, target 2"


def test_a_comparison_overlays_its_models_in_steady_colours():
    comparison = three_models()

    def colours(kind, **options):
        found = {each.get_label().split(",")[0]: each.get_color() for each in drawn(comparison, kind, **options).lines}
        return {name: found[name] for name in comparison.models if name in found}

    assert len(set(colours("roc").values())) == 3
    assert all(colours(kind) == colours("roc") for kind in ("pr", "calibration", "scores", "thresholds", "gain"))
    assert colours("roc", model="forest") == {"forest": colours("roc")["forest"]}
    assert colours("roc", palette=["red", "blue"])["forest"] == (0, 0, 1)
    gaps = line(drawn(comparison, "differences", metric=["auc", "recall"]), "forest")[:, 0]
    assert gaps.tolist() == [comparison.differences["forest"][name].value for name in ("roc_auc", "recall")]


def test_labels_stay_text():
    ax = drawn(awkward_classes(), "confusion")
    assert set(AWKWARD[1:]) <= set(rows(ax))
    assert not any(label.get_parse_math() for label in ax.get_xticklabels() + ax.get_yticklabels())
    assert "_hidden" in legend(drawn(awkward_models(), "residuals"))


@pytest.mark.filterwarnings("error")
def test_other_scripts_use_an_installed_font():
    if not any("CJK" in font.name for font in font_manager.fontManager.ttflist):
        pytest.skip("No CJK font is installed.")
    ax = drawn(cp.evaluate(["猫", "犬"], ["猫", "猫"]), "confusion")
    ax.figure.draw_without_rendering()
    assert len(ax.get_xticklabels()[0].get_fontfamily()) > 1


@pytest.mark.parametrize(
    ("case", "kind", "options", "message"),
    [
        (outliers, "roc", {}, 'needs scores.*"predicted", "residuals", "slices"'),
        (outliers, "pie", {}, 'no figure "pie".*"predicted"'),
        (fraud, "differences", {}, "needs a comparison"),
        (fraud, "roc", {"colour": "red"}, 'no option "colour".*"log"'),
        (fraud, "roc", {"palette": "red"}, "list of colours"),
        (fraud, "roc", {"model": "a"}, "single model"),
        (fraud, "slices", {"by": "age"}, '"country", "channel"'),
        (fraud, "slices", {"metric": "rmse"}, 'no metric "rmse"'),
        (fraud, "slices", {"top": 0}, "at least 1"),
        (fraud, "thresholds", {"metric": "auc"}, '"precision"'),
        (outliers, "residuals", {"target": 1}, "has one"),
        (three_models, "roc", {"model": "tree"}, '"logistic", "forest", "boosted"'),
        (three_models, "differences", {"metric": "rmse"}, '"rmse"'),
    ],
)
def test_a_wrong_request_lists_the_right_ones(case, kind, options, message):
    with pytest.raises(cp.InputError, match=message):
        drawn(case(), kind, **options)


@pytest.mark.parametrize(("ending", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_saved_figures_have_safe_and_distinct_names(tmp_path, ending, start):
    by = dict.fromkeys(["../../Up", "up", "$\\frac{$/"], ("a", "a", "b"))
    paths = save_plots(cp.evaluate([0, 1, 1], [0, 1, 0], by=by), tmp_path / "new", ending)
    assert [path.stem for path in paths] == ["confusion", "slices-up", "slices-up-2", "slices-frac"]
    assert {path for path in tmp_path.rglob("*") if path.is_file()} == set(paths)
    assert all(path.read_bytes().startswith(start) for path in paths)


def test_an_unknown_format_writes_nothing(tmp_path):
    with pytest.raises(cp.InputError, match=re.escape('"png", "svg", "pdf"')):
        save_plots(fraud(), tmp_path, "gif")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "scale", [Scale("", 1e-6, 1, "log"), Scale("", 1e-9, 0.999, "logit"), Scale("", -1e4, 1e9).squeezed((-3, 8))]
)
def test_a_scale_inverts(scale):
    places = np.linspace(0, 1, 21)
    assert scale.position(scale.at(places)) == pytest.approx(places, abs=1e-9)

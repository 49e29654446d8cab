"""The page and the notebook view in real Chromium."""

import base64
import io
import itertools
import re

import numpy as np
import pytest
from page_cases import (
    AWKWARD,
    AWKWARD_CASES,
    FIVE,
    ODD,
    awkward_binary,
    awkward_classes,
    eight_models,
    fraud,
    fraud_rows,
    multilabel,
    three_models,
    unequal_classes,
    zero_rows,
)
from pypdf import PdfReader
from scipy.special import expit

import calipers as cp
from calipers.results.digits import brief

OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"
#: The tick labels of any axis that run into each other.
COLLISIONS = """() => [...document.querySelectorAll(".ticks")].flatMap((axis) => {
    const labels = [...axis.querySelectorAll("span")].map((node) => [node.textContent, node.getBoundingClientRect()]);
    return labels.filter(([, a], index) => labels.slice(0, index).some(([, b]) =>
        a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).map(([text]) => text);
})"""


def shown(page):
    return page.evaluate(
        "Object.fromEntries([...document.querySelectorAll('[data-show]')].map(n => [n.dataset.show, n.textContent]))"
    )


def number(text):
    return float(text.replace(",", ""))


def counts(page):
    return {name: number(text) for name, text in shown(page).items() if name in ("tp", "fp", "fn", "tn")}


def every_step(page, rows):
    """What the explorer shows at each threshold, from the highest down."""
    page.locator("#threshold").press("End")
    return page.evaluate(
        """(rows) => Array.from({length: rows}, () => {
            const nodes = [...document.querySelectorAll("[data-show], #cost")];
            const texts = Object.fromEntries(nodes.map((node) => [node.dataset.show ?? "cost", node.textContent]));
            document.getElementById("threshold").dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"}));
            return texts;
        })""",
        rows,
    )


def column(table, index):
    return [text.strip() for text in table.locator(f"tbody tr > :nth-child({index})").all_text_contents()]


@pytest.mark.parametrize("case", FIVE + AWKWARD_CASES)
def test_the_page_fits_every_width(visit, case):
    page = visit(case().to_html())
    assert page.locator("h1").text_content() == case().verdict
    for width in (1280, 760, 400):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(OVERFLOW) == 0
        assert page.evaluate(COLLISIONS) == []


def test_colours_follow_the_scheme_but_print_is_light(visit):
    page = visit(multilabel().to_html())

    def text_is_dark(**media):
        page.emulate_media(**media)
        return page.evaluate("Number(getComputedStyle(document.body).color.match(/\\d+/)[0])") < 128

    assert text_is_dark(color_scheme="light")
    assert not text_is_dark(color_scheme="dark")
    assert text_is_dark(color_scheme="dark", media="print")


@pytest.mark.parametrize("case", [*FIVE, eight_models])
def test_print_hides_no_part_of_a_table(visit, case):
    page = visit(case().to_html(), viewport={"width": 718, "height": 1000})
    page.emulate_media(media="print")
    assert page.evaluate(OVERFLOW) == 0
    assert page.evaluate("[...document.querySelectorAll('.scroll')].every(n => n.scrollHeight <= n.clientHeight + 1)")
    too_wide = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth + 1).map(node => node.ariaLabel)"
    assert page.locator(".scroll").evaluate_all(too_wide) == []


def sheets(page):
    return [" ".join(sheet.extract_text().split()) for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]


def test_print_has_the_folded_metrics_and_headings_on_every_sheet(visit):
    report = unequal_classes()
    page = visit(report.to_html())
    folded = page.locator("details tbody th").evaluate_all("nodes => nodes.map(node => node.firstChild.textContent)")
    printed = sheets(page)
    assert folded and [title for title in folded if title not in " ".join(printed)] == []
    with_classes = [sheet for sheet in printed if len(re.findall(r"species \d+ 10 ", sheet)) > 3]
    assert len(with_classes) > 2 and all("Examples Most often taken for" in sheet for sheet in with_classes)
    assert page.locator("details[open]").count() == 0


def test_a_table_too_wide_for_the_paper_is_printed_in_parts(visit):
    rng = np.random.default_rng(0)
    features = {f"measure{index:02}": rng.normal(size=300) for index in range(30)}
    truth, chances = zero_rows(rows=300)
    page = visit(cp.evaluate(truth, proba=chances, features=features, worst=5).to_html())
    cells = page.locator("#worst :is(td, thead th)").all_text_contents()
    printed = " ".join(sheets(page)).split()
    assert len(cells) > 200 and [word for word in " ".join(cells).split() if word not in printed] == []
    assert page.locator("#worst table").count() == 1 and page.locator("nav").is_visible()
    page.set_viewport_size({"width": 700, "height": 1000})
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator("#worst table:visible").count() > 2 and page.evaluate(OVERFLOW) == 0


def test_a_phone_opens_on_the_gates_and_the_verdict(visit):
    result = eight_models()
    gated = cp.evaluate(zero_rows()[0], proba=zero_rows()[1])
    gated.checks = [gated.check(gate) for gate in ("roc_auc>=0.5", "accuracy>=0.5", "recall>=0.999")]
    for each in (result, gated):
        page = visit(each.to_html(), viewport={"width": 360, "height": 640}, is_mobile=True)
        verdict = page.locator("h1").bounding_box()
        assert verdict["y"] + verdict["height"] < 640
    assert page.locator(".outcome").inner_text().startswith("FAIL")
    assert page.locator(".outcome").bounding_box()["y"] < verdict["y"]


def test_a_phone_heads_the_value_of_a_metric_with_no_baseline(visit):
    page = visit(cp.evaluate(values=np.arange(30) / 7).to_html(), viewport={"width": 360, "height": 640})
    assert page.locator(".metrics thead").inner_text().split() == ["Value", "95%", "interval"]


def test_no_name_in_a_figure_is_clipped(visit):
    page = visit(eight_models().to_html(), viewport={"width": 360, "height": 640})
    assert page.evaluate(OVERFLOW) == 0 and page.evaluate(COLLISIONS) == []
    ticks = page.locator("#slices .ticks.y span")
    assert len(set(ticks.all_text_contents())) == 3
    assert ticks.evaluate_all("nodes => nodes.every(node => node.scrollWidth <= node.clientWidth + 1)")


def test_without_scripts_the_page_is_whole_and_offers_no_dead_controls(visit):
    report = fraud()
    page = visit(report.to_html(), java_script_enabled=False)
    assert page.locator("[data-show=tp]").text_content() == f"{report.confusion.tp:,}"
    assert page.locator("#cost").text_content() == brief(report["cost"].value, 4)
    assert number(page.locator("[data-show=recall]").inner_text()) == pytest.approx(report["recall"].value, abs=5e-5)
    assert page.get_by_role("img").count() == 10
    assert page.get_by_role("button").count() == page.get_by_role("slider").count() == 0


def test_the_explorer_equals_python_at_every_threshold(visit):
    report = fraud()
    page = visit(report.to_html())
    assert counts(page) == {name: getattr(report.confusion, name) for name in ("tp", "fp", "fn", "tn")}
    exact = report.thresholds(at=report.curves["thresholds"]["threshold"]).to_pylist()
    seen = every_step(page, len(exact))
    assert (seen[0]["threshold"], seen[0]["precision"]) == ("above all", "n/a")
    for texts, row in zip(seen[1:], exact[1:], strict=True):
        assert all(number(texts[name]) == row[name] for name in ("tp", "fp", "fn", "tn"))
        for name in ("precision", "recall", "specificity", "f1", "accuracy", "flagged"):
            assert number(texts[name]) == pytest.approx(row[name], abs=5.01e-4)
        assert number(texts["cost"]) == pytest.approx(row["cost"], rel=5.01e-4)
        assert report.thresholds(at=float(texts["threshold"]))["flagged"].to_pylist() == [row["flagged"]]


@pytest.mark.parametrize(
    "given",
    [
        lambda z: {"proba": expit(14 * z)},
        lambda z: {"proba": expit(7 * z).astype(np.float32)},
        lambda z: {"score": 1_234_567 + 1000 * z},
    ],
    ids=["bold", "float32", "thousands"],
)
def test_every_threshold_on_the_page_is_safe_to_paste(visit, given):
    rng = np.random.default_rng(0)
    truth = rng.random(3000) < 0.3
    given = given(rng.normal(size=3000) + 1.5 * truth - 0.5)
    report, (scores,) = cp.evaluate(truth, **given, threshold="specificity>=0.99"), given.values()
    page = visit(report.to_html())
    printed = re.findall(r"(?:[Tt]hreshold|was at least) (\d[\d,]*(?:\.\d+)?)", page.locator("body").inner_text())
    assert len(printed) >= 5 and set(printed) == {shown(page)["threshold"]}
    assert counts(page)["tp"] == report.confusion.tp
    seen = every_step(page, len(report.curves["thresholds"]["tp"]))
    for texts, widened in itertools.product(seen[1:], (scores, scores.astype(np.float64))):
        flagged = widened >= float(texts["threshold"])
        assert (number(texts["tp"]), number(texts["fp"])) == ((flagged & truth).sum(), (flagged & ~truth).sum())
        assert len(texts["threshold"]) <= len(repr(float(scores[flagged].min())))


def test_the_explorer_equals_numpy_with_weights_ties_and_piles(visit):
    rng = np.random.default_rng(0)
    truth, weights = rng.random(5000) < 0.3, rng.gamma(2, size=5000)
    chances = np.select(
        [rng.random(5000) < 0.2 for _ in range(2)], [0, 0.5], expit(rng.normal(size=5000) + truth).round(4)
    )
    report = cp.evaluate(truth, proba=chances, weight=weights)
    seen = every_step(visit(report.to_html()), len(report.curves["thresholds"]["tp"]))
    for texts in seen[1:]:
        flagged = chances >= float(texts["threshold"].replace("above all", "inf"))
        expected = [weights[(truth == own) & (flagged == side)].sum() for side in (1, 0) for own in (1, 0)]
        assert [number(texts[name]) for name in ("tp", "fp", "fn", "tn")] == pytest.approx(expected, rel=5.01e-4)
    assert seen[-1]["fn"] == seen[-1]["tn"] == "0"


def test_the_explorer_starts_at_the_counts_of_labels_given_beside_the_scores(visit):
    truth, chances = zero_rows(rows=400)
    report = cp.evaluate(truth, chances > 0.6, proba=chances)
    page = visit(report.to_html())
    assert report.threshold is None and "no threshold was set" not in page.content()
    assert counts(page) == {name: getattr(report.confusion, name) for name in ("tp", "fp", "fn", "tn")}


def test_dragging_moves_the_threshold_to_the_pointer(visit):
    page = visit(fraud().to_html())
    page.locator(".explorer").scroll_into_view_if_needed()
    grip = page.locator(".cursor i").bounding_box()
    x, y = grip["x"] + grip["width"] / 2, grip["y"] + grip["height"] / 2
    before = counts(page)
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 100, y, steps=3)
    assert counts(page)["fp"] < before["fp"]
    assert page.locator(".cursor").bounding_box()["x"] == pytest.approx(x + 100, abs=6)
    truth, chances, _ = fraud_rows()
    flagged = chances >= number(shown(page)["threshold"])
    assert counts(page)["tp"] == np.sum(flagged & (truth == "fraud"))


def test_the_explorer_works_by_keyboard(visit):
    page = visit(awkward_binary().to_html())
    slider, first = page.get_by_role("slider", name="Threshold"), counts(page)
    slider.press("ArrowLeft")
    assert counts(page)["tp"] + counts(page)["fp"] == first["tp"] + first["fp"] + 1
    slider.press("Home")
    assert counts(page)["fn"] == counts(page)["tn"] == 0
    assert "recall 1.000" in slider.get_attribute("aria-valuetext")
    page.get_by_role("button", name="Reset").press("Enter")
    assert counts(page) == first


def test_typed_costs_move_to_the_cheapest_threshold(visit):
    report = awkward_binary()
    page, table = visit(report.to_html()), report.curves["thresholds"]
    for miss, alarm in ((7, 1), (0.25, 3), (1e6, 40000)):
        page.get_by_label("A miss costs").fill(str(miss))
        page.get_by_label("A false alarm costs").fill(str(alarm))
        totals = miss * table["fn"] + alarm * table["fp"]
        assert counts(page) == {name: table[name][totals.argmin()] for name in ("tp", "fp", "fn", "tn")}
        assert page.locator("#cost").text_content() == brief(totals.min() / report.rows, 4)
    page.get_by_label("A false alarm costs").fill("1")
    page.get_by_label("A miss costs").fill("2,5")
    assert page.locator("#cost").text_content() == brief((2.5 * table["fn"] + table["fp"]).min() / report.rows, 4)
    for bad in ("", "-1", "1,000", "1,2,3", "two", "1e999"):
        page.get_by_label("A miss costs").fill(bad)
        assert page.locator("#cost").text_content() == "n/a"
        assert page.locator("#answer").text_content().startswith("Type a cost")


def every_cost(truth, scores, miss):
    flagged = truth[np.argsort(-scores)]
    return miss * (truth.sum() - flagged.cumsum()) + (~flagged).cumsum()


def test_typed_costs_find_the_cheapest_of_all_thresholds_or_say_how_near_they_are(visit):
    labels, chances, _ = fraud_rows()
    page = visit(fraud().to_html())
    for miss in (75, 3, 400):
        page.get_by_label("A miss costs").fill(str(miss))
        assert miss * counts(page)["fn"] + counts(page)["fp"] == every_cost(labels == "fraud", chances, miss).min()
        assert page.locator("#answer").text_content() == "This is the cheapest of all thresholds."
    rng = np.random.default_rng(0)
    truth = rng.random(40_000) < 0.5
    scores, amounts = rng.normal(size=len(truth)) + truth, np.ones(len(truth))
    page = visit(cp.evaluate(truth, score=scores, costs={"fn": amounts, "fp": 1}).to_html())
    page.get_by_label("A miss costs").fill("3")
    saving = float(re.search(r"on this page.* up to ([\d.]+)% less", page.locator("#answer").text_content())[1])
    found = 3 * counts(page)["fn"] + counts(page)["fp"]
    assert found * (1 - saving / 100) <= every_cost(truth, scores, 3).min() <= found


def test_a_typed_threshold_gives_its_counts_or_names_the_one_shown(visit):
    labels, chances, _ = fraud_rows()
    page = visit(fraud().to_html())
    for typed, exact in (("0.25", True), ("0,5", True), ("7", True), ("-1", True), ("0.000123", False)):
        page.get_by_label("Go to a threshold").fill(typed)
        at, answer = shown(page)["threshold"], page.locator("#answer").text_content()
        assert (at == typed.replace(",", ".") and not answer) if exact else f"these are at {at}," in answer
        assert counts(page)["fp"] == np.sum((chances >= float(at)) & (labels != "fraud"))


def test_a_typed_target_is_met_and_a_near_miss_does_not_pass_for_it(visit):
    truth, scores = (
        np.repeat([1, 0, 1, 0, 1], [4499, 100, 2, 300, 499]),
        np.repeat([5, 4, 3, 2, 1], [4499, 100, 2, 300, 499]),
    )
    page = visit(cp.evaluate(truth, score=scores, threshold=5).to_html())
    assert shown(page)["recall"] == "0.8998"
    for typed in ("0.9", "90%", "90"):
        page.locator("#target").fill(typed)
        assert (shown(page)["threshold"], shown(page)["recall"]) == ("3", "0.900")
    page.get_by_label("Rate to reach").select_option("specificity")
    assert (shown(page)["threshold"], shown(page)["specificity"]) == ("5", "1.000")
    page = visit(cp.evaluate([0, 1, 0, 1], score=[4, 3, 2, 1]).to_html())
    page.get_by_label("Rate to reach").select_option("precision")
    page.locator("#target").fill("0.9")
    assert "has precision of at least 0.9. This comes closest." in page.locator("#answer").text_content()


def test_a_swipe_up_scrolls_and_a_sideways_one_moves_the_threshold(visit):
    page = visit(awkward_binary().to_html(), viewport={"width": 390, "height": 700}, has_touch=True, is_mobile=True)
    plot, session, before = page.locator(".explorer .plot"), page.context.new_cdp_session(page), counts(page)

    def swipe(across, up):
        plot.evaluate("node => node.scrollIntoView({block: 'center'})")
        box, top = plot.bounding_box(), page.evaluate("scrollY")
        for step, kind in enumerate(["touchStart", *["touchMove"] * 5, "touchEnd"]):
            point = {"x": box["x"] + 30 + across * step, "y": box["y"] + 200 - up * step}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point] * (kind != "touchEnd")})
        return page.evaluate("scrollY") - top

    swipe(40, 0)
    moved = counts(page)
    assert moved["tp"] < before["tp"]
    assert swipe(2, 30) > 50 and counts(page) == moved


def side_by_side(page, name):
    return [number(text) for text in page.locator(f"td[data-show={name}]").all_text_contents()]


def test_a_comparison_shows_each_models_counts(visit):
    comparison = three_models()
    page, reports = visit(comparison.to_html()), comparison.models.values()
    assert side_by_side(page, "tp") == [report.confusion.tp for report in reports]
    page.get_by_label("Go to a threshold").fill("0.2")
    assert side_by_side(page, "fp") == [report.thresholds(at=0.2)["fp"][0].as_py() for report in reports]
    page.get_by_label("A miss costs").fill("9")
    tables = [report.curves["thresholds"] for report in reports]
    assert side_by_side(page, "fn") == [table["fn"][(9 * table["fn"] + table["fp"]).argmin()] for table in tables]
    page.locator("#target").fill("0.9")
    assert all(0.9 <= recall < 0.91 for recall in side_by_side(page, "recall"))


def test_scores_on_different_scales_are_explored_by_the_share_flagged(visit):
    rng = np.random.default_rng(0)
    truth, noise = rng.random(200) < 0.4, rng.normal(size=(2, 200))
    page = visit(cp.compare(truth, score={"a": noise[0] + truth, "b": 500 + 90 * (noise[1] + truth)}).to_html())
    page.locator(".explorer .plot").click()
    assert side_by_side(page, "flagged") == [0.5, 0.5]
    page.get_by_role("slider", name="Share flagged").press("ArrowRight")
    assert side_by_side(page, "flagged") == [0.505, 0.505]


def test_the_page_works_in_firefox(firefox, tmp_path):
    def evaluate(expression):
        return firefox("ExecuteScript", script=f"return {expression}", args=[])

    report, true_positives = awkward_binary(), "Number(document.querySelector('[data-show=tp]').textContent)"
    report.save(tmp_path / "page.html")
    firefox("Navigate", url=(tmp_path / "page.html").as_uri())
    assert evaluate(true_positives) == report.confusion.tp
    (field,) = firefox("FindElement", using="css selector", value="#typed").values()
    firefox("ElementSendKeys", id=field, text="0,25")
    assert evaluate(true_positives) == report.thresholds(at=0.25)["tp"][0].as_py() != report.confusion.tp
    assert evaluate(OVERFLOW) == 0 and evaluate(f"({COLLISIONS})()") == []
    printed = PdfReader(io.BytesIO(base64.b64decode(firefox("Print"))))
    assert "Kolmogorov" in "".join(sheet.extract_text() for sheet in printed.pages)  # a folded metric


@pytest.mark.parametrize("name", ["infinite scores", "constant score", "weights and clusters"])
def test_the_explorer_reaches_both_ends_of_odd_scores(visit, name):
    page = visit(ODD[name]().to_html())
    page.locator("#threshold").press("Home")
    assert shown(page)["flagged"] == "1.000"
    page.locator("#threshold").press("End")
    highest = ODD[name]().curves["thresholds"]["flagged"][0]
    assert number(shown(page)["flagged"]) == pytest.approx(highest)
    assert (shown(page)["threshold"] == "above all") == (highest == 0)


def test_tables_sort_by_number_with_undefined_values_last(visit):
    report = multilabel()
    page = visit(report.to_html())
    table = page.locator("#classes table")
    for heading, key in (("Examples", lambda entry: entry.support), ("Label", lambda entry: entry.label)):
        table.get_by_role("button", name=heading).click()
        assert column(table, 1) == [entry.label for entry in sorted(report.classes.values(), key=key)]
    assert np.isnan(report.classes["travel"]["precision"].value)
    rising = sorted(set(report.classes) - {"travel"}, key=lambda label: report.classes[label]["precision"].value)
    for order, expected in (("ascending", rising), ("descending", rising[::-1])):
        table.get_by_role("button", name="Precision", exact=True).press("Enter")
        assert column(table, 1) == [*expected, "travel"]
        assert table.locator("[aria-sort]").get_attribute("aria-sort") == order


def test_labels_stay_text(visit):
    page = visit(awkward_classes().to_html())
    assert set(AWKWARD) <= set(column(page.locator("#classes table").first, 1))
    assert page.locator("script").count() == 1
    assert page.locator("img").count() == 0


def test_the_notebook_view_changes_nothing_around_it(visit):
    host = "<!doctype html><meta charset=utf-8><table id=own><tr><td>1</td></tr></table><div id=cell>{}</div>"
    styles = """() => [...document.querySelectorAll("body, #own, #own td")].map((node) => {
        const style = getComputedStyle(node);
        const names = [...style].filter((name) => !/height|size|origin/.test(name));
        return names.map((name) => style.getPropertyValue(name));
    })"""
    alone, beside = (visit(host.format(cell)) for cell in ("", awkward_classes()._repr_html_()))
    assert beside.evaluate(styles) == alone.evaluate(styles)
    assert beside.locator("#cell").bounding_box()["height"] < 600
    assert beside.locator("#cell :is(style, script, img, link, [id])").count() == 0
    assert AWKWARD[0] in beside.locator("#cell").text_content()
    beside.get_by_text("Each class against the rest").click()
    assert beside.locator("details[open] table").last.bounding_box()["width"] < 900

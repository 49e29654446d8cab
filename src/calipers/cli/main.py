"""The commands and their flags. `jobs` does the work, and is imported only when there is some."""

import os
import sys
from typing import Annotated

import typer

import calipers
from calipers.cli import flags
from calipers.errors import InputError, printable
from calipers.render.wording import as_flags

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 done or passed, 1 a gate failed, 2 bad input or usage, 3 a gate is inconclusive.",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"calipers {calipers.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Evaluate machine-learning models from their predictions. Start with: calipers report predictions.csv"""


@app.command()
def report(
    files: flags.Files = None,
    truth: flags.Truth = None,
    pred: flags.Pred = None,
    proba: flags.Proba = None,
    logits: flags.Logits = None,
    score: flags.Score = None,
    confidence: flags.Confidence = None,
    by: flags.By = None,
    weight: flags.Weight = None,
    count: flags.Count = None,
    cluster: flags.Cluster = None,
    positive: flags.Positive = None,
    classes: flags.Classes = None,
    task: flags.Task = None,
    threshold: flags.Threshold = None,
    cost_fn: flags.CostFn = None,
    cost_fp: flags.CostFp = None,
    beta: flags.Beta = None,
    level: flags.Level = None,
    missing: flags.Missing = None,
    primary: flags.Primary = None,
    require: flags.Require = None,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    sheet: flags.Sheet = None,
    id: flags.Id = None,
    truth_file: flags.TruthFile = None,
    format: flags.Shape = flags.Format.text,
    output: flags.Outputs = None,
    everything: flags.Everything = False,
    thresholds: flags.Thresholds = False,
    plots: flags.Plots = None,
    plot_format: flags.PlotShape = flags.PlotFormat.png,
) -> None:
    """How good is this model? Reads predictions, saved summaries (.calipers) or a saved report (.json)."""
    _run("report", locals())


@app.command()
def compare(
    files: flags.Files = None,
    truth: flags.Truth = None,
    pred: flags.Pred = None,
    proba: flags.Proba = None,
    logits: flags.Logits = None,
    score: flags.Score = None,
    confidence: flags.Confidence = None,
    by: flags.By = None,
    weight: flags.Weight = None,
    count: flags.Count = None,
    cluster: flags.Cluster = None,
    positive: flags.Positive = None,
    classes: flags.Classes = None,
    task: flags.Task = None,
    threshold: flags.Threshold = None,
    cost_fn: flags.CostFn = None,
    cost_fp: flags.CostFp = None,
    beta: flags.Beta = None,
    level: flags.Level = None,
    missing: flags.Missing = None,
    primary: flags.Primary = None,
    require: flags.Require = None,
    margin: flags.Margin = None,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    sheet: flags.Sheet = None,
    id: flags.Id = None,
    truth_file: flags.TruthFile = None,
    format: flags.Shape = flags.Format.text,
    output: flags.Outputs = None,
    everything: flags.Everything = False,
    plots: flags.Plots = None,
    plot_format: flags.PlotShape = flags.PlotFormat.png,
) -> None:
    """Which model is better? Give a file for each, or repeat --proba or --pred. The first is the reference."""
    _run("compare", locals())


@app.command()
def counts(
    tp: Annotated[int, typer.Option(min=0, help="True positives.")],
    fp: Annotated[int, typer.Option(min=0, help="False positives (type I errors).")],
    fn: Annotated[int, typer.Option(min=0, help="False negatives (type II errors).")],
    tn: Annotated[int, typer.Option(min=0, help="True negatives.")],
    cost_fn: flags.CostFn = None,
    cost_fp: flags.CostFp = None,
    beta: flags.Beta = None,
    level: flags.Level = None,
    primary: flags.Primary = None,
    require: flags.Require = None,
    format: flags.Shape = flags.Format.text,
    output: flags.Outputs = None,
    everything: flags.Everything = False,
    plots: flags.Plots = None,
    plot_format: flags.PlotShape = flags.PlotFormat.png,
) -> None:
    """Evaluate the four counts of a confusion matrix."""
    _run("counts", locals())


@app.command()
def summarize(
    output: flags.SummaryOutput,
    files: flags.Files = None,
    truth: flags.Truth = None,
    pred: flags.Pred = None,
    proba: flags.Proba = None,
    logits: flags.Logits = None,
    score: flags.Score = None,
    confidence: flags.Confidence = None,
    by: flags.By = None,
    weight: flags.Weight = None,
    count: flags.Count = None,
    positive: flags.Positive = None,
    classes: flags.Classes = None,
    task: flags.Task = None,
    threshold: flags.Threshold = None,
    cost_fn: flags.CostFn = None,
    cost_fp: flags.CostFp = None,
    beta: flags.Beta = None,
    level: flags.Level = None,
    missing: flags.Missing = None,
    primary: flags.Primary = None,
    encoding: flags.Encoding = None,
    decimal: flags.Decimal = None,
    sheet: flags.Sheet = None,
    id: flags.Id = None,
    truth_file: flags.TruthFile = None,
) -> None:
    """Save a summary of some predictions, to report on later together with others."""
    _run("summarize", locals())


@app.command()
def explain(
    name: Annotated[str | None, typer.Argument(help="A metric or a finding's code.", show_default=False)] = None,
) -> None:
    """What a metric or finding means and when to use it. With no name, how to choose a metric."""
    _run("explain", locals())


@app.command()
def demo(
    example: Annotated[
        str, typer.Argument(help="cancer (binary), digits (multiclass) or diabetes (regression).")
    ] = "cancer",
    compare: Annotated[bool, typer.Option("--compare", help="Compare the example's two models.")] = False,
    format: flags.Shape = flags.Format.text,
    output: flags.Outputs = None,
    everything: flags.Everything = False,
    plots: flags.Plots = None,
    plot_format: flags.PlotShape = flags.PlotFormat.png,
) -> None:
    """A full report on real out-of-fold predictions that come with Calipers."""
    _run("demo", locals())


def _run(command: str, given: dict[str, object]) -> None:
    try:
        from calipers.cli import jobs

        status = getattr(jobs, command)({name: value for name, value in given.items() if value is not None})
        sys.stdout.flush()
    except InputError as error:
        print("error:", "\n".join(map(printable, as_flags(str(error)).split("\n"))), file=sys.stderr)
        status = BAD_INPUT
    except KeyboardInterrupt:
        print("\nStopped.", file=sys.stderr)
        status = INTERRUPTED
    raise typer.Exit(status)


def main() -> None:
    # Calipers runs its own threads; BLAS's idle ones would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="calipers")

"""scikit-learn's own tests of its metrics, run against `calipers.metrics`."""

import json
import os
import subprocess
import sys
from pathlib import Path

MODULES = ("test_classification", "test_ranking", "test_regression", "test_common")
CASES = 2288

WORDING = "compares the text of a warning, which is our own"
DEPRECATED = "uses a calling form that scikit-learn has deprecated, and we leave out"
DIFFERENCES = {
    "test_classification::test_classification_report_zero_division_warning[warn]": WORDING,
    "test_classification::test_prf_warnings": WORDING,
    "test_classification::test_recall_warnings[warn]": WORDING,
    "test_classification::test_precision_warnings[warn]": WORDING,
    "test_classification::test_fscore_warnings[warn]": WORDING,
    "test_classification::test_log_loss_y_pred_deprecation": DEPRECATED,
    "test_classification::test_d2_log_loss_score_y_pred_deprecation": DEPRECATED,
    "test_ranking::test_confusion_matrix_at_thresholds_positional_args_deprecation": DEPRECATED,
    "test_classification::test_confusion_matrix_dtype": "expects two weights of 2**63 - 1 to overflow to -2",
}


def test_scikit_learns_tests_pass_but_for_the_listed_differences(tmp_path):
    saved = tmp_path / "outcomes.json"
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-warnings", "-p", "no:cacheprovider"]
    command += ["-p", "sklearn_swap", f"--outcomes={saved}", "--pyargs"]
    command += [f"sklearn.metrics.tests.{module}" for module in MODULES]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment["PYTHONPATH"] = os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)])
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert run.returncode in (0, 1), run.stdout + run.stderr

    outcomes = json.loads(saved.read_text())
    failed = {case for case, outcome in outcomes.items() if outcome != "passed"}
    assert failed == set(DIFFERENCES), run.stdout[-20_000:]
    assert len(outcomes) == CASES
    assert 1 - len(failed) / len(outcomes) >= 0.98

"""A built wheel holds all that the product needs."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    def run(*arguments, **settings):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True, **settings)
        assert done.returncode == 0, done.stderr
        return done

    run("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", "dist", ROOT)
    run("-m", "pip", "install", "--no-deps", "--target", "site", *(tmp_path / "dist").glob("*.whl"))
    done = run("site/bin/calipers", "demo", "-o", "demo.html", env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    assert str(tmp_path / "site") in done.stderr and "roc_auc" in done.stdout
    tutorial = tmp_path / "site" / "calipers" / "docs" / "tutorial.md"
    assert str(tutorial) in done.stderr and tutorial.exists() and (tutorial.parent / "images" / "tutorial").is_dir()
    assert "<svg" in (tmp_path / "demo.html").read_text(encoding="utf-8")
    assert (tmp_path / "site" / "calipers" / "py.typed").exists()

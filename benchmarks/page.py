"""How long the HTML page takes and how large it is, each in a new process so that imports count.

Run `python benchmarks/page.py [--rows N] [--repeats N]`. The whole command reads a Parquet file, evaluates it and
writes the page. "From JSON" renders a saved report, which is the start-up and the page alone.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import best_time, machine, print_table

#: Each case's command, without its file.
CASES = {
    "rare class, costs, 8 slices": "report --truth fraud --proba new --cost-fn 50 --cost-fp 1 --by country",
    "120 classes, labels": "report --truth species --pred guess",
    "regression": "report --truth price --pred estimate",
    "two models compared": "compare --truth fraud --proba old --proba new",
}


def write_predictions(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    fraud, species, price = rng.random(rows) < 0.005, rng.integers(0, 120, rows), rng.gamma(9, 35, rows)
    columns = {
        "fraud": fraud,
        "old": 1 / (1 + np.exp(7.3 - 2 * (rng.normal(size=rows) + 2 * fraud))),
        "new": 1 / (1 + np.exp(8.4 - 2.5 * (rng.normal(size=rows) + 2.5 * fraud))),
        "country": pa.array(list("ABCDEFGH")).take(rng.integers(0, 8, rows)),
        "species": species,
        "guess": np.where(rng.random(rows) < 0.8, species, rng.integers(0, 120, rows)),
        "price": price,
        "estimate": price + 20 * rng.standard_t(3, rows),
    }
    pq.write_table(pa.table(columns), path)


def calipers(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "calipers", *arguments], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, saved, page = (Path(folder, name) for name in ("rows.parquet", "report.json", "report.html"))
        write_predictions(data, options.rows)
        table = []
        for name, command in CASES.items():
            calipers(*command.split(), data, "-o", saved)
            runs = ([*command.split(), data], ["report", saved])
            seconds = [best_time(partial(calipers, *run, "-o", page), options.repeats) for run in runs]
            table.append([name, *(f"{each:.2f}" for each in seconds), f"{page.stat().st_size / 1000:.0f}"])
    print(f"{options.rows:,} rows; best of {options.repeats}; {machine()}\n")
    print_table(["Case", "Whole command (s)", "From JSON (s)", "Page (KB)"], table)


if __name__ == "__main__":
    main()

"""Every benchmark and simulation, with the arguments that the manual's figures come from.

python benchmarks/run.py [--smoke] [timings | simulations | SCRIPT ...]

Timings come first, one at a time, and need a quiet machine. Simulations then share the cores, and need no quiet. Each
job's output is printed as it ends, and kept in build/benchmarks. `--smoke` runs everything on a few small samples: its
figures mean nothing, but it shows that every script still runs.
"""

import argparse
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from typing import NamedTuple

from timing import print_table, timed

HERE = Path(__file__).parent
#: Each script with its arguments, and the arguments of its smoke run. Without those, another job's smoke run covers it.
TIMINGS = {
    "reports whole command reading": "whole command reading sweep --largest 2000",
    "reports sweep scaling --largest 1000000": "scaling --largest 100000",
    "features python scaling": "python scaling --sizes 200",
    "features command": "command --sizes 200",
    "metrics": "--quick",
    "scorers": "--quick",
    "large stream folder update budget": "stream folder update budget --scale 0.0002",
    "page": "--rows 2000 --repeats 1",
    "segments_speed --quick": "",
    "cross_validation --quick": "--quick",
    "values speed": "--quick",
    "large spark": "spark --scale 0.001",
}
#: The longest come first, so that no core waits at the end.
SIMULATIONS = {
    "tuned_comparisons": "--repeats 2",
    "segments": "2",
    "functions 300": "2",
    "simulation coverage --runs 2000": "--runs 10",
    "simulation hard real_splits few_positives --runs 2000": None,
    "proxy 400": "2",
    "operating_points": "--runs 2",
    "periods": "--runs 4",
    "classes coverage differences": "--repeats 2",
    "folds --runs 240": "--runs 3",
    "large bounds bytes": "bounds bytes --scale 0.0002",
    "simulation constants tests --runs 500": None,
    "clustered --repeats 300": "--repeats 2",
    "bands coverage --runs 300": "--runs 2",
    "searches --runs 300": "--runs 2",
    "slices": "--repeats 4",
    "values simulation": None,
    "classes slices --repeats 100": None,
    "gain": "2",
    "operating": "--repeats 4",
    "fits": "--runs 2",
    "functions 500 pearson": None,
    "functions 500 spearman": None,
    "bands advice --runs 200": None,
    "simulation power --runs 600": None,
    "simulation thresholds": None,
}
#: Jobs that share the cores gain nothing from threads of their own.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Ended(NamedTuple):
    command: str
    seconds: float
    failed: bool
    output: Path


def run(command, folder, environment):
    script, *arguments = command.split()
    output = folder / f"{'-'.join(word.lstrip('-') for word in command.split())}.txt"
    with output.open("w") as file:
        call = [sys.executable, "-u", HERE / f"{script}.py", *arguments]
        seconds, process = timed(partial(subprocess.run, call, stdout=file, stderr=file, env=os.environ | environment))
    return Ended(command, seconds, process.returncode != 0, output)


def run_all(commands, at_once, folder, environment):
    with ThreadPoolExecutor(at_once) as pool:
        try:
            for job in as_completed([pool.submit(run, command, folder, environment) for command in commands]):
                ended = job.result()
                print(f"# {ended.command}: {'FAILED after ' * ended.failed}{ended.seconds:.0f} s\n")
                print(ended.output.read_text(), flush=True)
                yield ended
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, start nothing more


def commands(jobs, group, names, smoke):
    for command, small in jobs.items():
        script = command.split()[0]
        if (not names or {group, script} & names) and not (smoke and small is None):
            yield f"{script} {small}".strip() if smoke else command


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="SCRIPT")
    parser.add_argument("--smoke", action="store_true")
    flags = parser.parse_args()
    names, known = set(flags.names), {"timings", "simulations", *(job.split()[0] for job in TIMINGS | SIMULATIONS)}
    if names - known:
        parser.error(f"nothing is named {', '.join(names - known)}; choose from {', '.join(sorted(known))}")
    folder = HERE.parent / "build" / ("benchmarks-smoke" if flags.smoke else "benchmarks")
    folder.mkdir(parents=True, exist_ok=True)
    timings = list(commands(TIMINGS, "timings", names, flags.smoke))
    shared = list(commands(SIMULATIONS, "simulations", names, flags.smoke))
    if flags.smoke:
        ended = list(run_all(timings + shared, os.cpu_count(), folder, ONE_THREAD | {"BENCHMARK_SMOKE": "1"}))
    else:
        ended = [*run_all(timings, 1, folder, {}), *run_all(shared, os.cpu_count(), folder, ONE_THREAD)]
    print_table(["Job", "Seconds", ""], [(job.command, f"{job.seconds:.0f}", "FAILED" * job.failed) for job in ended])
    print(f"The output is in {folder}.")
    return any(job.failed for job in ended)


if __name__ == "__main__":
    sys.exit(main())

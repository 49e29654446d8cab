"""A score for each example: coverage, false winners and ranks by simulation, and the speed of a leaderboard.

python benchmarks/values.py [--quick] [simulation | speed]
"""

import sys
from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import expit
from timing import SMOKE, best_time, capped, machine, milliseconds, print_table

import calipers as cp


def answers(chances):
    """Right or wrong. `chances(rng, questions)` gives both models' chances on each question."""
    return lambda rng, question: [rng.random(len(question)) < p[question] for p in chances(rng, question.max() + 1)]


def alike(mean, spread):
    """The models share each question's difficulty, and have as much again of their own."""
    return answers(lambda rng, n: expit(mean + spread * (rng.normal(size=n) + rng.normal(size=(2, n)))))


def ratings(rng, question):
    return [rng.binomial(4, rng.beta(2, 1, question.max() + 1)[question]) + 1 for _ in range(2)]


def losses(rng, question):
    shared = rng.normal(size=question.max() + 1)
    own = shared + rng.normal(size=(2, len(shared)))
    return np.exp((own[:, question] + rng.normal(size=(2, len(question)))) / 2)


def ndcg(rng, question):
    found = rng.random(question.max() + 1)[question] + rng.normal(size=(2, len(question))) / 4
    return (1.5 * found - 0.3).clip(0, 1)


#: Each population, its questions, and its samples of each: a number, or the ends of a range.
DEVELOPED_ON = {
    "ratings from 1 to 5": (ratings, 100, 8),
    "right or wrong": (alike(0.5, 1.5), 100, 8),
}
HELD_OUT = {
    "nearly always right or always wrong": (answers(lambda rng, n: rng.beta(0.1, 0.1, (2, n))), 100, 8),
    "96% right": (alike(4, 1), 100, 8),
    "log-normal losses": (losses, 100, 8),
    "right or wrong, few questions": (alike(0, 1.5), 30, 16),
    "right or wrong, unequal samples": (alike(0.5, 1.5), 100, (1, 20)),
    "right or wrong, one sample": (alike(2, 1), 200, 1),
    "NDCG, one sample": (ndcg, 50, 1),
}


def simulate(draw, questions, samples, runs):
    rng, found = np.random.default_rng(0), []
    true = np.mean(draw(rng, np.arange(capped(2_000_000))))
    for _ in range(runs):
        sizes = samples if isinstance(samples, int) else rng.integers(*samples, questions, endpoint=True)
        question = np.repeat(np.arange(questions), sizes)
        old, new = np.asarray(draw(rng, question), float)
        result = cp.compare(values={"old": old, "new": new}, id=question)
        mean, gap = result.models["old"]["mean"], result.differences["new"]["mean"]
        found.append((mean.low <= true <= mean.high, gap.verdict != "unclear", stats.ttest_rel(old, new).pvalue < 0.05))
    return [f"{share:.1%}" for share in np.mean(found, axis=0)]


def leaderboard(rng, merits, examples, right_or_wrong):
    found = merits[:, None] + rng.normal(size=examples) + rng.normal(size=(len(merits), examples))
    return {f"model {at}": (row > 0).astype(float) if right_or_wrong else row for at, row in enumerate(found)}


def ranks(merits, right_or_wrong, runs):
    """Where models are truly equal, any of the ranks that they share must lie in the interval."""
    rng, found = np.random.default_rng(1), []
    first, last = 1 + (merits > merits[:, None]).sum(axis=1), (merits >= merits[:, None]).sum(axis=1)
    for _ in range(runs):
        board = cp.compare(values=leaderboard(rng, merits, 500, right_or_wrong)).leaderboard
        low, high, tied = np.array(
            [(e.rank_low, e.rank_high, e.tied_with_best) for e in sorted(board, key=lambda e: int(e.model.split()[1]))]
        ).T
        held = (low <= first) & (last <= high)
        found.append((*held, held.all(), tied[first == 1].all(), (high - low + 1).mean()))
    *each, held, tied, width = np.mean(found, axis=0)
    return f"{min(each):.1%}", f"{held:.1%}", f"{tied:.1%}", f"{width:.1f}"


def simulation(runs):
    rows = [
        (name, kind, f"{questions} x {samples}", *simulate(draw, questions, samples, runs))
        for kind, populations in (("developed on", DEVELOPED_ON), ("held out", HELD_OUT))
        for name, (draw, questions, samples) in populations.items()
    ]
    print(f"{runs:,} runs each")
    print_table(["Values", "", "Questions x samples", "Coverage", "False winners", "Paired t on rows"], rows)
    boards = {
        "3 equal": np.zeros(3),
        "20 equal": np.zeros(20),
        "4 tiers of 5": np.arange(20) // 5 * 0.4,
        "20 evenly spaced": np.arange(20) / 20,
    }
    rows = [
        (name, kind, *ranks(merits, kind == "right or wrong", runs // 4))
        for name, merits in boards.items()
        for kind in ("numbers", "right or wrong")
    ]
    print(f"{runs // 4:,} runs each, on 500 examples")
    print_table(
        ["Models", "Values", "Least coverage", "All held at once", "Every best model tied", "Ranks in an interval"],
        rows,
    )


def speed(repeats):
    rows = []
    for kind in ("numbers", "right or wrong"):
        values = leaderboard(np.random.default_rng(2), np.arange(50) / 500, capped(100_000), kind == "right or wrong")
        ours = best_time(lambda values=values: cp.compare(values=values), 3 * repeats)
        theirs = best_time(lambda v=values: [stats.ttest_rel(*pair) for pair in combinations(v.values(), 2)], repeats)
        rows.append((kind, milliseconds(ours), milliseconds(theirs), f"{ours / theirs:.2f}"))
    print(f"50 models on 100,000 examples; {machine()}")
    print_table(["Values", "Calipers, ms", "SciPy's ttest_rel for every pair, ms", "Ratio"], rows)


if __name__ == "__main__":
    quick = "--quick" in sys.argv
    if "speed" not in sys.argv:
        simulation(4 if SMOKE else 200 if quick else 2000)
    if "simulation" not in sys.argv:
        speed(2 if quick else 5)

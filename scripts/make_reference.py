"""Write docs/reference.md from the tables of metrics and findings: python scripts/make_reference.py"""

from pathlib import Path

from calipers.formulas import METRICS
from calipers.render.explain import finding_explanations, range_text

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def when_reported(metric):
    return f"with `{metric.option}`" if metric.option else "always" if metric.usual else "on request"


def reference():
    metrics = [
        [
            ", ".join(f"`{name}`" for name in (m.signature, *m.aliases)),
            f"{m.explanation}<br>**Formula:** {m.formula}<br>**Range:** {range_text(m)}. "
            f"**Tasks:** {', '.join(m.tasks)}. **Reported:** {when_reported(m)}.",
        ]
        for m in METRICS.values()
        if m.built_in
    ]
    findings = [[f"`{code}`", text] for code, text in finding_explanations().items()]
    sections = [
        "# Metrics and findings",
        "`calipers explain NAME` prints any entry. `scripts/make_reference.py` writes this page from the code.",
        "## Metrics",
        "The binary metrics of TP, FP, FN and TN are also given for each class of any classification task. "
        "[`metrics=`](adding-metrics.md) asks for those on request.",
        table(["Name and aliases", "Meaning and use"], metrics),
        "## Findings",
        "A `warning` should be dealt with before the numbers are trusted. A `note` helps to read them. "
        "[Acting on a finding](acting-on-findings.md) shows what to do about each.",
        table(["Code", "Meaning"], findings),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

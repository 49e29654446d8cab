"""Write docs/reference.md from the tables of metrics and findings: python scripts/make_reference.py"""

from pathlib import Path

from calipers.formulas import METRICS
from calipers.render.explain import finding_explanations, range_text

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def reference():
    metrics = [
        [
            ", ".join(f"`{name}`" for name in (m.signature, *m.aliases)),
            m.explanation,
            m.formula,
            range_text(m),
            ", ".join(m.tasks),
            "always" if m.usual and not m.option else f"with `{m.option}`" if m.option else "on request",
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
        table(["Name and aliases", "Meaning and use", "Formula", "Range", "Tasks", "Reported"], metrics),
        "## Findings",
        "A `warning` should be dealt with before the numbers are trusted. A `note` helps to read them. "
        "[Acting on a finding](acting-on-findings.md) shows what to do about each.",
        table(["Code", "Meaning"], findings),
    ]
    return "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")

"""The manual's examples run, its links lead somewhere, and its generated page is current."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from cases import command

import calipers
from calipers.render.explain import finding_explanations

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name_of)
def test_examples_run(page, tmp_path):
    """A page's Python runs as one program; its `sh` blocks may then use the files that this wrote.

    Its `text` blocks show what they print.
    """
    (tmp_path / "examples.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, "examples.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = done.stdout
    for line in "".join(blocks(page, "sh")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        done = command(*arguments, cwd=tmp_path)
        assert (program, done.returncode) == ("calipers", 0), done.stdout + done.stderr
        printed += done.stdout
    for shown in blocks(page, "text") if page.name != "architecture.md" else ():
        for part in shown.split("...\n"):  # a line of dots stands for output that is left out
            assert " ".join(part.split()) in " ".join(printed.split())


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_reference_is_current():
    script = runpy.run_path(ROOT / "scripts" / "make_reference.py")
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"]()


def test_each_recipe_for_a_metric_is_under_15_lines():
    recipes = [block for block in blocks(ROOT / "docs" / "adding-metrics.md", "python") if "_metric(best=" in block]
    assert len(recipes) >= 3 and max(len(block.splitlines()) for block in recipes) < 15


def test_each_page_is_listed():
    readme, index = (page.read_text(encoding="utf-8") for page in (ROOT / "README.md", ROOT / "docs" / "index.md"))
    for name in {name_of(page) for page in PAGES} - {"README.md", "docs/index.md"}:
        assert f"]({name})" in readme and name.removeprefix("docs/").removesuffix(".md") in index.splitlines()


def test_the_manual_says_what_to_do_about_each_finding():
    text = (ROOT / "docs" / "acting-on-findings.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"(?m)^\| (.*?) \|", text))
    assert set(re.findall(r"`(.+?)`", first_cells)) == set(finding_explanations())


def test_the_api_page_has_each_public_name():
    listed = re.findall(r"(?m)^\.\. auto\w+:: calipers\.(\w+)$", (ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    assert set(listed) == set(calipers.__all__)

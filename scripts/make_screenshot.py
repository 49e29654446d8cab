"""Make docs/images/report.png: the page of a synthetic fraud model, as Chromium shows it.

Run `python scripts/make_screenshot.py`. It needs playwright, and chromium on PATH.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parent.parent
#: A README has room for the top of each of the first sections.
SHORTENED = """
    #findings li:nth-child(n + 4), #metrics tbody tr:nth-child(n + 5), details, #explorer ~ *,
    .lead, .caption { display: none; }
    body { padding-bottom: 28px; }
    section { margin-top: 26px; }
"""


def main() -> None:
    sys.path.insert(0, str(ROOT / "tests" / "pages"))
    from page_cases import fraud

    chromium = shutil.which("chromium") or sys.exit("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1168, "height": 600}, device_scale_factor=1.5, color_scheme="light")
        page.set_content(fraud().to_html())
        page.add_style_tag(content=SHORTENED)
        page.screenshot(path=ROOT / "docs" / "images" / "report.png", full_page=True)


if __name__ == "__main__":
    main()

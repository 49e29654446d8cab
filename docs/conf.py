"""Sphinx's settings for `make docs`."""

import calipers

project, release, root_doc = "Calipers", calipers.__version__, "index"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
# The docstrings say what each argument takes. The annotations would bury that under long unions.
autodoc_member_order, autodoc_typehints = "bysource", "none"
napoleon_use_ivar, default_role = True, "literal"
html_title, html_show_copyright = "Calipers", False
html_theme, html_static_path, html_css_files = "furo", ["site.css"], ["site.css"]


def setup(app):
    # The names that `calipers.metrics` forwards have their own documentation.
    app.connect("autodoc-skip-member", lambda app, what, name, member, *_: _is_forwarded(member) or None)
    app.connect("autodoc-process-docstring", _escape_bars)


def _escape_bars(app, what, name, member, options, lines):
    """In reStructuredText, |x| would be a substitution."""
    lines[:] = [
        line if ">>>" in line or "`" in line or line.startswith(":") else line.replace("|", r"\|") for line in lines
    ]


def _is_forwarded(member):
    return (getattr(member, "__module__", None) or getattr(member, "__name__", "")).startswith("sklearn")

"""Finding installed fonts for the scripts that Matplotlib's own font lacks."""

from functools import lru_cache

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font


@lru_cache(maxsize=512)
def _characters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):
        return frozenset()


def families_for(text: str) -> list[str]:
    """The user's font, then as many others as the text needs."""
    families = list(rcParams["font.family"])
    missing = set(map(ord, text)) - _characters(str(font_manager.findfont(font_manager.FontProperties())))
    # The last-resort font has a placeholder for every character.
    upright = (f for f in font_manager.fontManager.ttflist if f.style == "normal" and "Last Resort" not in f.name)
    for font in sorted(upright, key=lambda f: (f.weight != 400, "Sans" not in f.name, "Mono" in f.name, f.name)):
        if not missing:
            break
        if missing & _characters(font.fname):
            families.append(font.name)
            missing -= _characters(font.fname)
    return families

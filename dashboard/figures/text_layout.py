"""Text measurement and wrapping for printed figures. Lengths are in millimetres."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

_MM_PER_POINT = 25.4 / 72
_LINE_SPACING = 1.25

# The first ships with Matplotlib. The others, if installed, are fallbacks for missing glyphs.
_FONT_FAMILIES = (
    "DejaVu Sans",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
)

_BASE_STYLE = {
    "text.parse_math": False,  # a $ in a name is literal
    "text.usetex": False,
    "svg.hashsalt": "occam-canvas",
}
_STYLE_LOCK = threading.Lock()  # Matplotlib's settings are global


@contextmanager
def use_matplotlib_style(style: Mapping[str, object]) -> Iterator[None]:
    """Apply the rcParams in ``style`` and the project's fonts, with TeX parsing disabled."""
    import matplotlib  # slow to import, and most pages do not need it
    from matplotlib.font_manager import get_font_names

    fonts = [name for name in _FONT_FAMILIES if name in get_font_names()]
    settings = {**_BASE_STYLE, "font.family": fonts, **style}
    with _STYLE_LOCK, matplotlib.rc_context(settings):  # type: ignore[arg-type]
        yield


class Font(NamedTuple):
    """A font size and weight, for measuring and wrapping text."""

    size: float  # in points
    weight: str = "normal"

    def measure_width(self, text: str) -> float:
        """Return the width of the widest line of ``text``, in millimetres."""
        from matplotlib.font_manager import FontProperties
        from matplotlib.textpath import text_to_path

        font = FontProperties(size=self.size, weight=self.weight)
        return _MM_PER_POINT * max(
            text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
            for line in text.split("\n")
        )

    def measure_height(self, texts: Iterable[str]) -> float:
        """Return the height of the tallest of ``texts``, in millimetres."""
        line_count = max((text.count("\n") + 1 for text in texts), default=0)
        return line_count * self.size * _LINE_SPACING * _MM_PER_POINT

    def wrap_text(self, text: str, max_width: float) -> str:
        """Wrap ``text`` to ``max_width`` millimetres, dropping characters invalid in XML.

        Lines break between words, or inside a word that is wider than ``max_width``.
        """
        lines = [""]
        for word in re.sub(r"[\x00-\x1f\x7f\ufffe\uffff]", " ", text).split():
            if self.measure_width(joined := f"{lines[-1]} {word}".lstrip()) <= max_width:
                lines[-1] = joined
                continue
            if lines[-1]:
                lines.append("")
            if self.measure_width(word) <= max_width:
                lines[-1] = word
                continue
            for character in word:
                if lines[-1] and self.measure_width(lines[-1] + character) > max_width:
                    lines.append("")
                lines[-1] += character
        return "\n".join(lines)

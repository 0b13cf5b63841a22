"""A figure as panels of one size, which a page can wrap and a file can hold side by side."""

import io
import math
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text

Panel = Callable[[Axes], object]

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a user's text is only a dollar sign
    "svg.fonttype": "none",  # the viewer lays text out, with fonts for scripts that we lack
    "svg.hashsalt": "",  # the same bytes each time
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_FILE_WIDTH = 15  # inches
_KEY_LINE = 0.2


class Frame(NamedTuple):
    """In inches. Margins are fixed, since only the viewer can measure text in its own fonts."""

    width: float = 2.7
    height: float = 2.3
    left: float = 0.72
    right: float = 0.14
    top: float = 0.3
    bottom: float = 0.5


class Chart(NamedTuple):
    name: str  # of its file
    title: str
    caption: str
    panels: Sequence[Panel]
    frame: Frame = Frame()
    key: Sequence[tuple[str, str]] = ()  # labels and their colours

    def svg_panels(self) -> list[bytes]:
        return [self._replace(panels=[each], key=()).image("svg")[0] for each in self.panels]

    def image(self, form: str) -> tuple[bytes, bool]:
        """The whole chart, and whether any label was replaced for want of a font."""
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure, stream = self._figure(), io.BytesIO()
            if form == "svg":
                figure.savefig(stream, format=form, metadata={"Date": None, "Creator": None})
                return stream.getvalue(), False
            replaced = [_choose_fonts(text) for text in figure.findobj(Text)]
            figure.savefig(stream, format=form, dpi=150)
            return stream.getvalue(), any(replaced)

    def _figure(self) -> Figure:
        frame, count = self.frame, len(self.panels)
        columns = max(min(count, 4, int(_FILE_WIDTH / frame.width)), 1)
        rows, below = math.ceil(count / columns), _KEY_LINE * (len(self.key) + bool(self.key))
        width, height = columns * frame.width, rows * frame.height + below
        figure = Figure((width, height))
        for index, draw in enumerate(self.panels):
            x = index % columns * frame.width + frame.left
            y = (rows - 1 - index // columns) * frame.height + frame.bottom + below
            inner = frame.width - frame.left - frame.right, frame.height - frame.top - frame.bottom
            draw(figure.add_axes((x / width, y / height, inner[0] / width, inner[1] / height)))
        if self.key:
            room = (width - 0.6) * 8
            marks = [Patch(color=colour, label=fitted(label, room)) for label, colour in self.key]
            figure.legend(handles=marks, loc="lower left")
        return figure


def fitted(text: str, ems: float) -> str:
    """`text`, cut to about that width in any script, and without the codes that XML forbids."""
    text = "".join(each for each in " ".join(text.split()) if each.isprintable())
    width, cut = 0.0, 0
    for index, character in enumerate(text):
        width += _width(character)
        if width > ems:
            return text[:cut] + "\u2026"
        if width <= ems - 1:
            cut = index + 1
    return text


def ems_in(text: str) -> float:
    return sum(map(_width, text))


def _width(character: str) -> float:
    if unicodedata.category(character) == "Mn":
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1.25 if character > "\uffff" else 1
    if character in "mwMW@%" or "\u0900" <= character < "\u0e00" or character >= "\u1000":
        return 1
    return 0.75 if character.isupper() else 0.36 if character in "ijltfr.,:;' ()" else 0.65


def _choose_fonts(text: Text) -> bool:
    """Adds the fonts that a bitmap needs. With none, the text's `label` stands in for it."""
    fonts = {_font_with(each) for each in set(text.get_text()) if not each.isascii()}
    if None in fonts:
        text.set_text(str(text.get_label()) or text.get_text().encode("ascii", "replace").decode())
    elif fonts:
        text.set_fontfamily(["DejaVu Sans", *sorted(filter(None, fonts))])
    return None in fonts


@cache
def _font_with(character: str) -> str | None:
    for path in _font_files():
        try:
            font = font_manager.get_font(path)
            if font.get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)  # it may be newer than matplotlib's list
                return font.family_name
        except (OSError, RuntimeError):  # damaged, or bitmaps only
            continue
    return None


@cache
def _font_files() -> list[str]:
    installed = (path for path in font_manager.findSystemFonts() if "LastResort" not in path)
    return [font_manager.findfont("DejaVu Sans"), *sorted(installed)]

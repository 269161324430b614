"""The shared look of figures, and their way to PNG and PDF.

Figures are built without pyplot and with fixed margins: automatic layout draws everything twice.
"""

import functools
import io
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import EngFormatter, NullFormatter, StrMethodFormatter
from PIL import Image

from skillgeo.store.folder import RunFolder

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, YELLOW = "#cc79a7", "#56b4e9", "#f0e442"
INK, GREY, WALL, PALE = "#1c2430", "#6b7482", "#b9c0cb", "#e4e8ee"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY, INK, YELLOW)
LEARNED, OPTIMAL = BLUE, ORANGE
SEQUENTIAL = "YlGnBu"

WIDE, HALF = 10.0, 4.9  # inches: a figure across the page, and one of two side by side
DPI = 130

# Each PDF embeds the letters that it uses, and finding them in the whole font takes as long as all
# the drawing. So text is set in a small cut of it (scripts/cut_font.py), which has no bold.
WHOLE_FONT = "DejaVu Sans"
fontManager.addfont(Path(__file__).parents[1] / "fonts/sans.ttf")

_LOOK: dict[Any, Any] = {
    # Names come from users, and "$x$" in one is text.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "axes.formatter.useoffset": False,
    "font.family": ["Skillgeo Sans", WHOLE_FONT],
    "font.size": 9,
    "text.color": INK,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.facecolor": "white",
    "axes.facecolor": "white",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed place spares measuring every label
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    "image.interpolation": "nearest",
    "pdf.compression": 3,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}

Arguments = ParamSpec("Arguments")


@contextmanager
def _look() -> Iterator[None]:
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes; the page has it as text.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


class Canvas(Figure):
    """A Figure that keeps the shared look wherever it is drawn, and shows in a notebook."""

    def draw(self, renderer: RendererBase) -> None:
        with _look():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return _as_png(self)


class Picture:
    """A figure that is drawn when first needed: as a Matplotlib object, as PNG and as PDF."""

    def __init__(self, draw: Callable[[], Figure]) -> None:
        self._draw = draw

    @functools.cached_property
    def figure(self) -> Figure:
        with _look():
            return self._draw()

    @functools.cached_property
    def png(self) -> bytes:
        return _as_png(self.figure)

    @functools.cached_property
    def pdf(self) -> bytes:
        file = io.BytesIO()
        with _look():
            # A date would make equal figures differ.
            self.figure.savefig(file, format="pdf", metadata={"CreationDate": None})
        return file.getvalue()

    def render(self) -> tuple[bytes, bytes]:
        """Draw the PNG and the PDF now."""
        return self.png, self.pdf


def drawing(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Picture]:
    """Turn a function that builds a figure into one that returns a Picture, in the shared look."""

    @functools.wraps(draw)
    def picture(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Picture:
        return Picture(functools.partial(draw, *args, **kwargs))

    return picture


def save_figures(folder: RunFolder, pictures: Mapping[str, Picture]) -> None:
    """Write each picture to figures/<name>.png and figures/<name>.pdf."""
    for name, picture in pictures.items():
        folder.write_bytes(f"figures/{name}.png", picture.png)
        folder.write_bytes(f"figures/{name}.pdf", picture.pdf)


def _as_png(figure: Figure) -> bytes:
    """The figure as PNG, packed quickly rather than tightly."""
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    file = io.BytesIO()
    Image.frombuffer("RGBA", size, pixels).convert("RGB").save(file, "png", compress_level=3)
    return file.getvalue()


def canvas(width: float = WIDE, height: float = 3.6) -> Figure:
    """An empty figure, in inches."""
    return Canvas(figsize=(width, height), dpi=DPI)


def panel(
    figure: Figure,
    column: int = 0,
    columns: int = 1,
    *,
    row: int = 0,
    rows: int = 1,
    left: float = 0.7,
    right: float = 0.15,
    bottom: float = 0.55,
    top: float = 0.32,
) -> Axes:
    """Axes in one cell of an even grid over `figure`, with margins in inches for its labels."""
    width, height = figure.get_size_inches()
    across, down = width / columns, height / rows
    return figure.add_axes(
        (
            (column * across + left) / width,
            ((rows - 1 - row) * down + bottom) / height,
            (across - left - right) / width,
            (down - bottom - top) / height,
        )
    )


def plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis 0.01, 1e-06 and so on, since its usual labels are mathtext."""
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def step_ticks(axis: Axis) -> None:
    """Label an axis of environment steps 500k, 2M and so on."""
    axis.set_major_formatter(EngFormatter(sep=""))
    axis.set_minor_formatter(NullFormatter())


def shorten(label: object, length: int = 14) -> str:
    """A user's name for something, on one line and short enough for an axis."""
    text = " ".join(str(label).split())
    return text if len(text) <= length else text[: length - 1] + "…"

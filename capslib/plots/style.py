"""The look that all figures share."""

import io
from typing import Any

import matplotlib.figure
import matplotlib.pyplot as plt
import numpy as np
from PIL import Image
lazy from IPython.display import display

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
YELLOW, SKY, INK, GREY = "#E69F00", "#56B4E9", "#222222", "#777777"
COLOURS = [BLUE, ORANGE, GREEN, PINK, YELLOW, SKY, INK]
DPI = 150


class Figure(matplotlib.figure.Figure):
    """A matplotlib figure that has alt text, and that a notebook shows once and stores small."""

    alt = ""

    def png(self) -> bytes:
        """The picture on white, in 256 colours, which takes a third of the space."""
        full, small = io.BytesIO(), io.BytesIO()
        self.savefig(full, format="png", dpi=DPI, facecolor="white")
        picture = Image.open(full).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        picture.save(small, format="png", optimize=True)
        return small.getvalue()

    def _ipython_display_(self) -> None:
        plt.close(self)
        about = {"alt": self.alt, "width": round(self.get_figwidth() * 100)}
        data = {"image/png": self.png(), "text/plain": "<Figure>"}
        display(data, metadata={"image/png": about}, raw=True)


def canvas(
    alt: str, rows: int = 1, columns: int = 1, *, height: float = 3.2, **layout: Any
) -> tuple[Figure, Any]:
    """A figure as wide as the book's text, and its axes. ``layout`` goes to ``Figure.subplots``."""
    figure: Any = plt.figure(figsize=(7.5, height), layout="constrained", FigureClass=Figure)
    figure.alt = alt
    axes = figure.subplots(rows, columns, **layout)
    for ax in np.ravel(axes):
        ax.set_prop_cycle(color=COLOURS)
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(color="#E8E8E8", linewidth=0.7)
        ax.set_axisbelow(True)
    return figure, axes


def legend_above(figure: Figure, ax: Any, columns: int = 4) -> None:
    """Put the legend of one axes above the whole figure, where it hides no data."""
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=columns, frameon=False)


def readable(unit: str) -> tuple[float, str]:
    """The factor and the unit in which to draw a quantity: degrees for radians."""
    if unit.startswith("rad"):
        return float(np.degrees(1)), unit.replace("rad", "°")
    return 1.0, unit

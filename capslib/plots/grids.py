"""One measure over a grid of settings."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import PercentFormatter

from capslib.plots.style import Figure, canvas


def _text(value: Any) -> str:
    text = f"{value:g}" if isinstance(value, Real) and not isinstance(value, bool) else str(value)
    return text.replace("$", r"\$")


def _places(column: pd.Series) -> tuple[Any, list[str]]:
    """Each row's place along an axis, in the grid's own order, and the label of each place."""
    places, _ = pd.factorize(column.map(repr))
    return places, [_text(value) for value in column.iloc[np.unique(places, return_index=True)[1]]]


def _ticks(axis: Any, labels: list[str], most: int) -> None:
    every = -(-len(labels) // most)
    axis.set_ticks(range(0, len(labels), every), labels[::every])


def grid(summary: pd.DataFrame, names: Sequence[str], measure: str) -> Figure:
    """Draw the columns ``estimate``, ``low`` and ``high`` against one, two or three settings."""
    if len(names) > 3:
        raise ValueError(f"a plot shows up to three settings, not {len(names)}; use summary()")
    is_share, alt = measure.startswith("share"), f"The {measure} against {' and '.join(names)}."
    value, low, high = (
        summary[k].replace(np.inf, np.nan).to_numpy() for k in ("estimate", "low", "high")
    )
    (x, x_labels), *others = (_places(summary[name]) for name in names)
    if not others:
        figure, ax = canvas(alt)
        ax.errorbar(x, value, np.clip([value - low, high - value], 0, None), fmt="o-", capsize=3)
        _ticks(ax.xaxis, x_labels, 10)
        ax.set(xlabel=names[0], ylabel=f"{measure}, with 95% interval")
        if is_share:
            ax.set_ylim(-0.02, 1.02)
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        return figure

    (y, y_labels), (panel, titles) = others[0], others[1] if len(others) > 1 else (0 * x, [""])
    maps = np.full((len(titles), len(y_labels), len(x_labels)), np.nan)
    maps[panel, y, x] = value
    seen = value[np.isfinite(value)]
    low, high = (0, 1) if is_share or not seen.size else (seen.min(), seen.max())
    norm = LogNorm(low, high) if high > 30 * low > 0 else Normalize(low, high)
    columns = min(3, len(titles))
    rows = -(-len(titles) // columns)
    figure, axes = canvas(alt, rows, columns, height=1 + 2.6 * rows, sharey=True, squeeze=False)
    for ax in axes.flat[len(titles) :]:
        ax.set_visible(False)
    for ax, cells, title in zip(axes.flat, maps, titles, strict=False):
        image = ax.imshow(cells, origin="lower", aspect="auto", norm=norm, cmap="viridis")
        ax.grid(False)
        _ticks(ax.xaxis, x_labels, 10 // columns + 1)
        _ticks(ax.yaxis, y_labels, 10)
        ax.set_xlabel(names[0])
        ax.set_title(title and f"{names[2]} = {title}", fontsize=10)
    axes[0, 0].set_ylabel(names[1])
    figure.colorbar(image, ax=axes, label=measure, format=PercentFormatter(1) if is_share else None)
    return figure

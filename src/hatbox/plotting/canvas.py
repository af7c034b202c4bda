"""Matplotlib, and the look that all the pictures share."""

from typing import Any

from hatbox.engine import request
from hatbox.errors import HatboxError

# From the palette of Okabe and Ito, which is distinct to the colour-blind.
DENSITY, HAT, SQUEEZE, DRAWS, ACCEPTED, REJECTED = "#222222", "#D55E00", "#009E73", "#A9D4EE", "#0072B2", "#E69F00"
MOST_DRAWS = 10**7


def pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise HatboxError("Plots need Matplotlib. Install it with: pip install matplotlib") from error
    return plt


def axes(ax: Any) -> Any:
    """The axes given, or those of a new figure."""
    plt = pyplot()
    if ax is None:
        ax = plt.subplots(figsize=(7, 4), layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    if not isinstance(ax, plt.Axes):
        raise HatboxError(f"ax must be one Matplotlib Axes or None, not a {type(ax).__name__}.")
    return ax


def count(n: float) -> int:
    """A number of draws to show."""
    if (n := request.whole(n, "n", 1)) > MOST_DRAWS:
        raise HatboxError(f"n is {n:,}, and a plot takes at most {MOST_DRAWS:,} draws. Ask for fewer.")
    return n


def literal(text: str) -> str:
    """A user's text, safe from Matplotlib's reading of it as mathematics."""
    return text.replace("$", r"\$")


def caption(ax: Any, title: str) -> Any:
    """Put the title and the legend above the axes, where they hide nothing. Return the axes."""
    ax.set_title(literal(title), loc="left", fontsize="medium", pad=22, wrap=True)
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=5, frameon=False, fontsize="small", borderaxespad=0)
    return ax

"""Small SVG figures for the docs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, ScalarFormatter

Line = Sequence[tuple[float, float]]

plt.switch_backend("svg")
plt.style.use("tableau-colorblind10")
plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "turnout", "font.size": 9, "axes.grid": True})
plt.rcParams.update({"grid.alpha": 0.25, "axes.spines.top": False, "axes.spines.right": False})


def panels(count: int, width: float = 3.0, height: float = 2.9) -> tuple[Figure, list[Axes]]:
    figure, axes = plt.subplots(
        1, count, figsize=(width * count, height), layout="constrained", squeeze=False
    )
    return figure, list(axes[0])


def save(figure: Figure, file: Path) -> None:
    figure.savefig(file, metadata={"Date": None, "Creator": None})
    plt.close(figure)


def line_panels(file: Path, x: str, y: str, titled: Mapping[str, Mapping[str, Line]], log: str = "") -> None:
    """One panel for each title, with the same named lines in each. `log` is "", "x" or "xy"."""
    figure, axes = panels(len(titled), 3.0 if len(titled) > 1 else 5.0)
    for axis, (title, lines) in zip(axes, titled.items(), strict=True):
        for index, (name, points) in enumerate(lines.items()):
            axis.plot(*zip(*points, strict=True), marker="os^Dv<>"[index % 7], markersize=3.5, label=name)
        axis.set(title=title, xlabel=x, yscale="log" if "y" in log else "linear")
        if "x" in log:
            axis.set_xscale("log")
            axis.set_xticks(sorted({point[0] for points in lines.values() for point in points}))
            axis.xaxis.set_major_formatter(ScalarFormatter())
            axis.xaxis.set_minor_locator(NullLocator())
    axes[0].set_ylabel(y)
    handles, names = axes[0].get_legend_handles_labels()
    figure.legend(handles, names, loc="outside lower center", ncols=2 + len(titled), frameon=False)
    save(figure, file)


def trade_off(file: Path, x: str, y: str, points: Mapping[str, tuple[float, float]]) -> None:
    """Accuracy against time. The names go in a legend, since the points may crowd."""
    figure, (axis,) = panels(1, 7.5, 3.4)
    for index, (name, point) in enumerate(points.items()):
        axis.plot(*point, linestyle="", marker="os^Dv<>P"[index % 8], markersize=7, label=name)
    axis.set(xscale="log", xlabel=x, ylabel=y)
    axis.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.xaxis.set_minor_locator(NullLocator())
    axis.xaxis.set_major_formatter("{x:g}")
    figure.legend(loc="outside right center", frameon=False)
    save(figure, file)

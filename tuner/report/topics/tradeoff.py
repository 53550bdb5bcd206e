"""Training time against validation error: the figure that also travels alone, and answers to a pointer."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from matplotlib.patches import Patch

from tuner.report import canvas
from tuner.report.canvas import GREY, INK, Panel, key
from tuner.report.searches import GOOD_WITHIN, FinishedSearch, ScoredModel, SearchEvidence, worse_by
from tuner.report.text import counted, duration, listed

NAME = "cost-against-accuracy"
WIDTH = 7.2  # inches: the two columns of a journal's page
MOST_DOTS = 1000  # of one model. More are drawn as their density
DENSITY_SHARES = (0.9, 0.5)  # of the trials, which the shades hold from the palest
DENSITY_CELLS = 80
FAR = 25  # percent above the best error. A model beyond it would squeeze the others together
_SET_MARKERS = "os^vph"
_BAND = "#fbf3d0"


class CostAgainstAccuracy:
    def __init__(self, evidence: SearchEvidence) -> None:
        self.evidence = evidence
        self.colours = canvas.palette(each.design.model for each in evidence.searches)
        sets = dict.fromkeys(each.design.input_set for each in evidence.searches)
        self.markers = dict(zip(sets, cycle(_SET_MARKERS)))
        self.limits = _error_limits(evidence)
        trials = _trials(evidence)
        shown = trials[trials["error"] <= self.limits[1]]
        self.trials_above = len(trials) - len(shown)
        self.trials = dict(list(shown.groupby("model", sort=False)))
        self.fronts = {model: pareto_front(own) for model, own in trials.groupby("model", sort=False)}
        self.marked = [each for each in evidence.contenders if each.row.role != "default_count"]
        slowest = 0.995 if len(shown) > MOST_DOTS else 1  # a busy machine holds up a few fits of many
        seconds = [*shown["seconds"].quantile([0, slowest]).dropna(), *map(_seconds, self.marked)]
        self.seconds = (min(seconds), max(seconds))

    @property
    def panel(self) -> Panel:
        top = canvas.legend_room(self._keys(), canvas.NARROW - 1)
        wide_top = canvas.legend_room(self._keys(), WIDTH - 1)
        title = "Cost against accuracy"
        return Panel(NAME, title, self._note(), self._draw, 3.6 + top, 0.8, top, WIDTH, wide_top)

    @property
    def density_panels(self) -> list[Panel]:
        """In the main plot the models' shades overlap, so each that has them also gets a plot of its own."""
        return [self._own_panel(model, own) for model, own in self.trials.items() if len(own) > MOST_DOTS]

    def _own_panel(self, model: str, trials: pd.DataFrame) -> Panel:
        def draw(axes: Axes) -> None:
            self._frame(axes)
            shades = LinearSegmentedColormap.from_list(model, ["#eef1f4", self.colours[model], INK])
            counts, times, errors = _counts(axes, trials, DENSITY_CELLS // 2)
            cells = axes.pcolormesh(times, errors, counts, cmap=shades, norm=LogNorm(1), rasterized=True)
            bar = axes.figure.colorbar(cells, axes.inset_axes((0, 1.04, 1, 0.04)), location="top")
            bar.ax.xaxis.set_major_formatter("{x:,.0f}")
            bar.minorticks_off()
            self._front(axes, model)

        note = (
            f"The shade counts the trials in a cell, of {len(trials):,} in the plot. The line is the front."
        )
        return Panel(f"density-{model}", f"Where the trials of {model} lie", note, draw, 3.7, top=0.55)

    def _frame(self, axes: Axes) -> None:
        best = self.evidence.best.error
        canvas.time_axis(axes, self.seconds, "Training time on one thread (log scale)")
        axes.set(ylim=self.limits, ylabel=f"Validation {self.evidence.error_label}")
        axes.yaxis.set_major_locator(canvas.round_ticks(7))
        axes.axhspan(best, worse_by(best, GOOD_WITHIN), color=_BAND, linewidth=0, zorder=0)

    def _front(self, axes: Axes, model: str) -> None:
        front, color = self.fronts[model], self.colours[model]
        axes.step(front["seconds"], front["error"], where="post", color=color, linewidth=1.6, zorder=3)

    def _note(self) -> str:
        sentences = ["Each model's line is its front: the lowest error within each training time."]
        if self.evidence.metric == "pinball":
            sentences.append("A search's pinball loss assumes a normal spread, unlike that of the quantiles.")
        if any(len(own) > MOST_DOTS for own in self.trials.values()):
            shares = listed([f"{100 * share:g}" for share in DENSITY_SHARES])
            sentences.append(
                f"From pale to dark, a model's shades hold {shares} % of its trials in the plot."
            )
        above = [
            each.name
            for each in (*self.marked, self.evidence.reference)
            if each and each.error > self.limits[1]
        ]
        if self.trials_above:
            above.insert(0, counted(self.trials_above, "trial"))
        if above:
            sentences.append(f"Above the plot: {'; '.join(above)}.")
        return " ".join([*sentences, "Point at a mark, or tap it, for its parameters."])

    def _keys(self) -> list[Any]:
        evidence = self.evidence
        keys: list[Any] = [key(model, color, linewidth=2.5) for model, color in self.colours.items()]
        if any(each.row.role == "default" for each in self.marked):
            keys.append(key("default", "white", "o", mec=INK))
        keys.append(key("tuned", GREY, "o", mec=INK))
        if named := {each.row.role for each in self.marked} - {"default", "tuned", "blend"}:
            label = canvas.short(min(named), 12) if len(named) == 1 else "named"
            keys.append(key(label, GREY, "P", mec=INK, mew=0.6))
        if evidence.blend:
            keys.append(key("blend", "none", "D", mec=INK, mew=1.4, ms=7))
        if len(self.markers) > 1:
            keys += [key(f"set {canvas.short(name, 12)}", GREY, each) for name, each in self.markers.items()]
        if evidence.reference and evidence.reference.error <= self.limits[1]:
            keys.append(key(evidence.reference.row.role, GREY, linestyle="--"))
        if len(evidence.hosts) > 1:
            keys.append(key("other host", INK, "x"))
        return [*keys, Patch(color=_BAND, label=f"within {GOOD_WITHIN} %")]

    def _draw(self, axes: Axes) -> None:
        evidence = self.evidence
        self._frame(axes)
        if evidence.reference:
            axes.axhline(evidence.reference.error, color=GREY, linestyle="--", linewidth=1.2)
        for model, trials in self.trials.items():
            draw = _density if len(trials) > MOST_DOTS else self._dots
            draw(axes, trials, self.colours[model])
        for model in self.fronts:
            self._front(axes, model)
        for search in evidence.searches:
            ends = [search.models[role] for role in ("default", "tuned") if role in search.models]
            times, errors = [_seconds(each) for each in ends], [each.error for each in ends]
            color = self.colours[search.design.model]
            axes.plot(times, errors, color=color, linestyle=":", linewidth=1.4, zorder=3)
        for each in reversed(self.marked):  # the best last, so that it lies on top
            if each.error <= self.limits[1]:
                self._mark(axes, each)
        canvas.legend(axes, self._keys())

    def _dots(self, axes: Axes, trials: pd.DataFrame, color: str) -> None:
        for is_elsewhere, own in trials.groupby(trials["host"] != self.evidence.hosts[0]):
            style: Any = {"marker": "x", "ms": 3.5} if is_elsewhere else {"marker": ".", "ms": 6, "mew": 0}
            axes.plot(own["seconds"], own["error"], color=color, linestyle="", alpha=0.35, **style)

    def _mark(self, axes: Axes, model: ScoredModel) -> None:
        place = (_seconds(model), model.error)
        if model is self.evidence.blend:  # hollow and larger, so that a winner in the same place shows
            axes.plot(*place, "D", ms=11, mfc="none", mec=INK, mew=1.4, zorder=4, gid="blend")
            return
        design = self.evidence.search_of(model).design
        color, marker = self.colours[design.model], self.markers[design.input_set]
        styles: dict[str, dict[str, Any]] = {
            "default": {"marker": marker, "mfc": "white", "mec": color, "mew": 1.8, "ms": 7.5},
            "tuned": {"marker": marker, "mfc": color, "mec": INK, "mew": 0.9, "ms": 8.5},
        }
        named = {"marker": "P", "mfc": color, "mec": INK, "mew": 0.6, "ms": 7.5}
        axes.plot(*place, zorder=5, gid=model.row.role, **styles.get(model.row.role, named))
        if model.row.host != self.evidence.hosts[0]:
            axes.plot(*place, "x", color=INK, ms=5, zorder=6)

    def tips(self) -> dict[str, list[Any]]:
        """For `page.js`: what it says of each point. A place is a share of the plot's width and height."""
        searches = self.evidence.searches
        marks = [
            [*self._place(_seconds(each), each.error), self._about(each)]
            for each in self.marked
            if each.error <= self.limits[1]
        ]
        trials = []
        for own in self.trials.values():
            visible = pareto_front(own) if len(own) > MOST_DOTS else own
            for number, rows in visible.groupby("search"):
                trials += self._trial_tips(searches[number], rows)
        return {"marks": marks, "trials": trials}

    def _trial_tips(self, search: FinishedSearch, rows: pd.DataFrame) -> list[list[Any]]:
        settings = search.trials[search.parameter_names].take(rows["trial"]).to_dict("records")
        return [
            [
                *self._place(row.seconds, row.error),
                self._tip(f"{search.name}, trial", row.error, row.seconds, row.host, params),
            ]
            for row, params in zip(rows.itertuples(), settings, strict=True)
        ]

    def _about(self, model: ScoredModel) -> str:
        params: dict[str, Any] = {name: f"{weight:.2f}" for name, weight in self.evidence.weights.items()}
        if model is not self.evidence.blend:
            params = self.evidence.search_of(model).settings_of(model)
        return self._tip(model.name, model.error, model.seconds, model.row.host, params)

    def _tip(self, name: str, error: float, seconds: float, host: str | None, params: dict[str, Any]) -> str:
        result = f"{self.evidence.error_text(error)}, {duration(seconds)}"
        if len(self.evidence.hosts) > 1:
            result += f" on {host}"
        return "\n".join([name, result, *(f"{each}: {value}" for each, value in params.items())])

    def _place(self, seconds: float, error: float) -> list[float]:
        left, right = np.log(canvas.time_limits(self.seconds))
        bottom, top = self.limits
        shares = [(np.log(seconds) - left) / (right - left), (error - bottom) / (top - bottom)]
        return np.round(shares, 4).tolist()


def pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """The rows that no other beats on both `seconds` and `error`, the fastest first."""
    ordered = points.iloc[np.lexsort((points["error"], points["seconds"]))]
    return ordered[ordered["error"] < ordered["error"].cummin().shift(fill_value=np.inf)]


def _trials(evidence: SearchEvidence) -> pd.DataFrame:
    """Of all searches. `search` and `trial` are a row's places in `evidence.searches` and its `trials`."""
    parts = [
        search.trials[["error", "seconds", "host"]].assign(model=search.design.model, search=number)
        for number, search in enumerate(evidence.searches)
    ]
    trials = pd.concat(parts).reset_index(names="trial")
    return trials.assign(seconds=trials["seconds"].clip(lower=canvas.SHORTEST_SECONDS))


def _error_limits(evidence: SearchEvidence) -> tuple[float, float]:
    """From the best model to the defaults, and to the reference if that is near."""
    best, leader = evidence.best.error, evidence.by_winner[0]
    start = leader.models["default"].error if "default" in leader.models else leader.trials["error"].median()
    errors = [each.error for each in evidence.ranking if each.row.role in ("default", "tuned")]
    shown = [best, start, worse_by(best, 1.5 * GOOD_WITHIN)]
    shown += [error for error in errors if error <= worse_by(best, FAR)]
    if evidence.reference and canvas.is_near(evidence.reference.error, shown):
        shown.append(evidence.reference.error)
    low, high = min(shown), max(shown)
    span = high - low or 1
    return low - 0.07 * span, high + 0.12 * span


def _counts(axes: Axes, trials: pd.DataFrame, cells: int) -> tuple[Any, Any, Any]:
    """The trials in each cell of the plot, with a row for each error; and the edges in time and in error."""
    edges = np.geomspace(*axes.get_xlim(), cells + 1), np.linspace(*axes.get_ylim(), cells + 1)
    counts, times, errors = np.histogram2d(trials["seconds"], trials["error"], edges)
    return counts.T, times, errors


def _density(axes: Axes, trials: pd.DataFrame, color: str) -> None:
    """Shades that hold fixed shares of the trials, and so read alike for a thousand and for a million."""
    from scipy.ndimage import gaussian_filter

    counts, times, errors = _counts(axes, trials, DENSITY_CELLS)
    density = gaussian_filter(counts, 1.5)
    densest = np.sort(density, axis=None)[::-1]
    holding = np.searchsorted(densest.cumsum(), np.multiply(DENSITY_SHARES, densest.sum()))
    levels = np.unique([*densest[holding], np.inf])
    centres = np.sqrt(times[1:] * times[:-1]), (errors[1:] + errors[:-1]) / 2
    shades = [to_rgba(color, alpha) for alpha in (0.06, 0.22)]
    axes.contourf(*centres, density, levels, colors=shades)
    axes.contour(*centres, density, levels[:-1], colors=color, linewidths=[0.4, 0.9], alpha=0.8)


def _seconds(model: ScoredModel) -> float:
    return max(model.seconds, canvas.SHORTEST_SECONDS)

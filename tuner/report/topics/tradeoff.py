"""Training time against validation error: the figure that also travels alone, and answers to a pointer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tuner.report import canvas
from tuner.report.canvas import GREY, INK, Panel, colour, key
from tuner.report.evidence import Evidence, ScoredModel
from tuner.report.text import duration
from tuner.report.trials import parameter_names

SAMPLE = 2000
LAYERS = 4
_MARKERS = {"default": ("s", 55), "tuned": ("*", 210), "named": ("^", 55)}
_ELSEWHERE = "x"
_BLEND = "D"


@dataclass
class CostAgainstAccuracy:
    evidence: Evidence
    # For hovering: each point's place as shares of the plot, and its lines of text. Set by drawing.
    hover: list[list[Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        searches = self.evidence.searches
        trials = [each.trials[["error", "seconds", "host"]].assign(role="") for each in searches]
        models = [
            pd.DataFrame(
                [
                    (each.error, each.seconds, each.row.host, role)
                    for role, each in search.models.items()
                    if role != "default_count" and not each.is_reseeded
                ],
                columns=trials[0].columns,
            )
            for search in searches
        ]
        numbers = list(range(len(searches))) * 2
        everything = pd.concat([*trials, *models], keys=numbers, names=["search", "trial"]).reset_index()
        everything["seconds"] = everything["seconds"].clip(lower=canvas.SHORTEST_SECONDS)
        self.front = pareto_front(everything)
        is_trial = everything["role"] == ""
        others = everything[is_trial].drop(self.front.index, errors="ignore")
        self.sample = pd.concat(
            [others[:0], *(even_sample(each, SAMPLE) for _, each in others.groupby("search"))]
        )
        self.marked = everything[~is_trial]
        self._kinds = self.marked["role"].where(self.marked["role"].isin(["default", "tuned"]), "named")
        blends = filter(None, [self.evidence.blend])
        self.blends = [(max(each.seconds, canvas.SHORTEST_SECONDS), each.error) for each in blends]

    @property
    def panel(self) -> Panel:
        note = (
            f"The whole Pareto front and an even sample of up to {SAMPLE:,} other trials per search. "
            "A trial's time is read off a shared fit; defaults and winners were timed alone. "
            "Point at a trial, or tap it, for its parameters."
            + " The blend's time is the sum of its members'. It is left out of the front, because its "
            "weights were fitted on validation." * bool(self.blends)
        )
        top, wide_top = (
            canvas.legend_room(self._keys(), width - 1) for width in (canvas.NARROW, canvas.WIDE)
        )
        name, title = "cost-against-accuracy", "Cost against accuracy"
        return Panel(name, title, note, self._draw, 4.1 + top, top=top, wide=True, wide_top=wide_top + 0.25)

    def _keys(self) -> list[Any]:
        evidence = self.evidence
        models = {each.design.model: colour(evidence, each) for each in evidence.searches}
        keys = [key(model, color, "o") for model, color in models.items()]
        keys += [key("default", "white", "s", mec=INK), key("tuned", "white", "*", mec=INK, ms=11)]
        keys += [key("named settings", "white", "^", mec=INK)] * int(self._kinds.eq("named").any())
        keys += [key("blend", INK, _BLEND) for _ in self.blends]
        keys.append(key("Pareto front", lw=1.2))
        keys += [key(model.row.role, GREY, linestyle=dashes) for model, dashes in self._references().items()]
        if len({each.design.input_set for each in evidence.searches}) > 1:
            keys.append(key("labels: input set", "none"))
        return keys + [key("other host", INK, _ELSEWHERE)] * (len(evidence.hosts) > 1)

    def _references(self) -> dict[ScoredModel, str]:
        return {self.evidence.naive: ":", self.evidence.reference: "--"}

    def _draw(self, axes: Axes) -> None:
        evidence, shown = self.evidence, pd.concat([self.marked, self.front, self.sample])
        colours = np.array([colour(evidence, each) for each in evidence.searches])

        def scatter(points: pd.DataFrame, marker: str, size: float, **style: Any) -> None:
            style = {"c": colours[points["search"]], "linewidths": 0} | style
            axes.scatter(points["seconds"], points["error"], size, marker=marker, **style)

        def elsewhere(points: pd.DataFrame) -> Any:
            return points["host"] != evidence.hosts[0]

        seconds = [*shown["seconds"], *(seconds for seconds, _ in self.blends)]
        canvas.time_axis(axes, seconds, "Training time on one thread (log scale)")
        errors = [*shown["error"], *(each.error for each in self._references())]
        errors += [error for _, error in self.blends]
        canvas.error_axis(axes, "y", errors, f"Validation {evidence.measure}, % (stretched near the best)")
        # One colour at a time draws far faster; in turns, so that no search hides the others.
        layers = [np.arange(len(self.sample)) % LAYERS, "search", elsewhere(self.sample)]
        size, alpha = (5.5, 0.4) if len(self.sample) > 3000 else (7.5, 0.5)
        for (_, search, is_elsewhere), points in self.sample.groupby(layers):
            style: Any = {"marker": _ELSEWHERE, "ms": 0.6 * size} if is_elsewhere else {"ms": size, "mew": 0}
            style = {"marker": ".", "color": colours[search], "alpha": alpha, "rasterized": True} | style
            axes.plot(points["seconds"], points["error"], linestyle="", **style)
        for model, dashes in self._references().items():
            axes.axhline(model.error, color=GREY, linestyle=dashes, linewidth=1.2)
        for place in self.blends:
            axes.scatter(
                *place, 60, INK, marker=_BLEND, edgecolors="white", linewidths=0.8, zorder=5, gid="blend"
            )
        axes.step(self.front["seconds"], self.front["error"], where="post", color=INK, linewidth=1.2)
        scatter(self.front, "o", 22, edgecolors=INK, linewidths=0.7, zorder=3)
        for role, (marker, area) in _MARKERS.items():
            marked = self.marked[self._kinds == role]
            scatter(marked, marker, area, edgecolors=INK, linewidths=0.8, zorder=4, gid=role)
        prominent = pd.concat([self.marked, self.front])
        scatter(prominent[elsewhere(prominent)], _ELSEWHERE, 30, c=INK, linewidths=1, zorder=5)
        self._name_sets(axes)
        width = canvas.inches(axes)[0]
        canvas.legend(axes, self._keys())
        if width > canvas.NARROW:  # this one also travels without the page
            task = canvas.short(evidence.design.task.removesuffix(f" ({evidence.caveat})"), 105)
            pad = 7 + 72 * canvas.legend_room(self._keys(), width)
            axes.set_title(task, loc="left", weight="bold", size=min(11, 900 / len(task)), y=1, pad=pad)
        if not self.hover:
            self.hover = self._hover(axes, shown[~shown.index.duplicated()])

    def _name_sets(self, axes: Axes) -> None:
        sets = [each.design.input_set for each in self.evidence.searches]
        if len(set(sets)) == 1:
            return
        for point in self.marked.itertuples():
            label, place = canvas.short(sets[point.search], 10), (point.seconds, point.error)
            axes.annotate(label, place, (6, 4), textcoords="offset points", size=8, weight="bold", zorder=6)

    def _hover(self, axes: Axes, points: pd.DataFrame) -> list[list[Any]]:
        shares = (axes.transScale + axes.transLimits).transform
        places = shares(points[["seconds", "error"]]).round(4)
        found: list[list[Any]] = []
        for number, own in points.assign(x=places[:, 0], y=places[:, 1]).groupby("search"):
            search = self.evidence.searches[number]
            names = parameter_names(search.design, search.steps)
            settings = search.trials[names].take(own["trial"].where(own["role"] == "", 0)).to_numpy().tolist()
            lines = []
            for point, values in zip(own.itertuples(), settings, strict=True):
                if point.role:
                    values = [
                        f"{name}: {each}" for name, each in search.models[point.role].row.params.items()
                    ]
                host = f" on {point.host}" * (len(self.evidence.hosts) > 1)
                result = f"{point.error:.4f} %, {duration(point.seconds)}{host}"
                lines.append([point.x, point.y, point.role, result, *values])
            found.append([search.name, names, lines])
        weights = [f"{name}: {weight:.2f}" for name, weight in self.evidence.weights.items()]
        for seconds, error in self.blends:
            x, y = shares((seconds, error)).round(4).tolist()
            found.append(["blend", [], [[x, y, "weights", f"{error:.4f} %, {duration(seconds)}", *weights]]])
        return found


def pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """The rows that no other beats on both `seconds` and `error`, the fastest first."""
    ordered = points.iloc[np.lexsort((points["error"], points["seconds"]))]
    return ordered[ordered["error"] < ordered["error"].cummin().shift(fill_value=np.inf)]


def even_sample(trials: pd.DataFrame, size: int) -> pd.DataFrame:
    """Evenly spaced by rank of error. Every nth proposal would keep in step with a grid's parameters."""
    ranks = np.linspace(0, len(trials) - 1, min(size, len(trials))).round().astype(int)
    return trials.iloc[np.argsort(trials["error"].to_numpy(), kind="stable")[ranks]]

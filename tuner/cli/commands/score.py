"""`tuner score`."""

import json
import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli.console import notify, print_json, results, working
from tuner.cli.options import Json, KnownFiles, NewData, Newest, OutageFiles, Store
from tuner.core.options import DEFAULT_STORE

if TYPE_CHECKING:
    from tuner.serving.scoring import Score

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="STUDY",
        help="A study's or a blend's id or name, or an exported folder. Default: the latest study.",
    ),
]
Seen = Annotated[
    bool, typer.Option("--include-seen", help="Also score the period that trained or chose the model.")
]
FailOnDrift = Annotated[
    bool, typer.Option("--fail-on-drift", help="Exit with status 3 if the errors or the inputs have drifted.")
]
DRIFTED = 3

# Each column of a score's errors, with its label and its format.
MEASURES = {
    "rows": ("Rows", ",.0f"),
    "nrmse": ("nRMSE", ".4f"),
    "nmae": ("nMAE", ".4f"),
    "nmbe": ("nMBE", ".4f"),
    "naive_nrmse": ("Naive nRMSE", ".4f"),
    "skill": ("Skill (%)", "+.2f"),
    "pinball": ("Mean pinball loss", ".4f"),
    "coverage": ("P10 to P90 covers (%)", ".1f"),
    "width": ("P10 to P90 width", ".4f"),
}


def score(
    data: NewData,
    study: Source = None,
    known: KnownFiles = None,
    outages: OutageFiles = None,
    include_seen: Seen = False,
    fail_on_drift: FailOnDrift = False,
    latest: Newest = False,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Rate a model or a blend on newer data, beside the naive forecast."""
    with working("Loading the model") as activity:
        from tuner.serving.finding import find_model
        from tuner.serving.forecaster import Forecaster

        saved, _ = find_model(study, store, notify, latest=latest, to_forecast=False)
        forecaster = Forecaster(saved, notify, notify)
        activity.begin("Scoring")
        found = forecaster.score(data, known or (), outages=outages or (), include_seen=include_seen)
    card, member = saved.card, saved.card.first_member
    by_horizon = found.horizons or {"": found}
    if seen := max(each.slots_seen for each in by_horizon.values()):
        notify(f"{seen:,} steps are not scored, as they trained or chose the model.")
    if as_json and card.blend:
        horizons = [{"horizon": name, **_document(each)} for name, each in by_horizon.items()]
        print_json(
            {"blend": card.blend, "version": card.version, "drift": _drift(found), "horizons": horizons}
        )
    elif as_json:
        print_json({"study": member.study, "version": card.version, **_document(found)})
    else:
        for name, each in by_horizon.items():
            results.print(f"{card.title}, {name} ahead" if name else card.title)
            _print_score(each)
        normaliser = "each site's capacity" if card.schedule else f"{member.recipe.normaliser:,.6g}"
        results.print(f"Errors are in % of {normaliser}.\nMeasured rows include outages.")
        steady = (
            "The errors have not drifted." if card.schedule else "Neither errors nor inputs have drifted."
        )
        results.print("\nDrift since the study:" if found.drift else f"\n{steady}")
        for sentence in (*found.drift.errors, *found.drift.inputs):
            results.print(sentence)
    if fail_on_drift and found.drift:
        raise typer.Exit(DRIFTED)


def _drift(found: "Score") -> dict[str, Any]:
    return {"drifted": bool(found.drift), "errors": found.drift.errors, "inputs": found.drift.inputs}


def _document(found: "Score") -> dict[str, Any]:
    period = {"start": found.start.isoformat(), "end": found.end.isoformat(), "slots": found.slots}
    shares = {"share_forecast": found.share_forecast, "shares": found.shares.to_dict()}
    rated = json.loads(found.errors.to_json(orient="index", double_precision=15))
    return {**period, "slots_seen": found.slots_seen, **shares, **rated, "drift": _drift(found)}


def _print_score(found: "Score") -> None:
    results.print(f"{found.start:%Y-%m-%d %H:%M} to {found.end:%Y-%m-%d %H:%M} UTC\n")
    _print_row("", *found.errors.index)
    for name, column in found.errors.astype(float).filter(MEASURES).items():
        label, spec = MEASURES[str(name)]
        _print_row(label, *("-" if math.isnan(value) else format(value, spec) for value in column))
    results.print(f"\nForecast: {found.share_forecast:.2f} % of {found.slots:,} steps")
    for status, share in found.shares.items():
        _print_row(f"Status {status} (%)", f"{share:.2f}")
    results.print()


def _print_row(label: str, *cells: str) -> None:
    results.print(f"{label:<24}" + "".join(f"{cell:>12}" for cell in cells))


PLUGIN = score

"""`tuner score`."""

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tuner.cli.console import notify, print_json, results
from tuner.cli.options import Json, KnownFiles, NewData, Newest, Store
from tuner.core.options import DEFAULT_STORE

if TYPE_CHECKING:
    from tuner.serving.scoring import Score

Source = Annotated[
    str | None,
    typer.Argument(
        metavar="[STUDY]",
        help="A study's or a blend's id or name, or an exported folder. Default: the latest study.",
    ),
]
Seen = Annotated[
    bool, typer.Option("--include-seen", help="Also score the period that trained or chose the model.")
]


def score(
    data: NewData,
    study: Source = None,
    known: KnownFiles = None,
    include_seen: Seen = False,
    latest: Newest = False,
    store: Store = DEFAULT_STORE,
    as_json: Json = False,
) -> None:
    """Rate a model or a blend on newer data, beside the naive forecast."""
    from tuner.serving.finding import find_model
    from tuner.serving.forecaster import Forecaster
    from tuner.store.model_folder import BlendCard

    forecaster = Forecaster(find_model(study, store, notify, latest=latest, serve=False), notify, notify)
    card, found = forecaster.card, forecaster.score(data, known or (), include_seen=include_seen)
    by_horizon, member = found.horizons or {"": found}, next(iter(forecaster.members.values()))
    if seen := max(each.slots_seen for each in by_horizon.values()):
        notify(f"{seen:,} slots are not scored, as they trained or chose the model.")
    if as_json and isinstance(card, BlendCard):
        horizons = [{"horizon": name, **_document(each)} for name, each in by_horizon.items()]
        print_json({"blend": card.blend, "horizons": horizons})
    elif as_json:
        print_json({"study": member.study, **_document(found)})
    else:
        for name, each in by_horizon.items():
            results.print(f"{card.title}, {name} ahead" if name else card.title)
            _print_score(each)
        results.print(f"Errors are in % of {member.recipe.normaliser:,.6g}. Measured rows include outages.")


def _document(found: "Score") -> dict[str, Any]:
    period = {"start": found.start.isoformat(), "end": found.end.isoformat(), "slots": found.slots}
    shares = {"share_forecast": found.share_forecast, "shares": found.shares.to_dict()}
    rated = json.loads(found.errors.to_json(orient="index", double_precision=15))
    return {**period, "slots_seen": found.slots_seen, **shares, **rated}


def _print_score(found: "Score") -> None:
    results.print(f"{found.start:%Y-%m-%d %H:%M} to {found.end:%Y-%m-%d %H:%M} UTC\n")
    results.print(
        f"{'Rows':<9}{'Count':>9}{'nRMSE':>9}{'nMAE':>9}{'nMBE':>9}{'Naive nRMSE':>13}{'Skill':>11}"
    )
    rated = found.errors[found.errors["rows"] > 0].astype({"skill": float})
    for row in rated.itertuples():
        ours = f"{row.nrmse:9.4f}{row.nmae:9.4f}{row.nmbe:9.4f}"
        gain = f"{row.skill:+9.2f} %" if row.naive_nrmse else ""
        results.print(f"{row.Index:<9}{row.rows:9,}{ours}{row.naive_nrmse:13.4f}{gain}")
    if "coverage" in rated:
        results.print(f"\n{'Rows':<9}{'Pinball':>9}{'P10 to P90 covers':>19}{'Width':>9}")
        for row in rated.itertuples():
            results.print(f"{row.Index:<9}{row.pinball:9.4f}{row.coverage:17.1f} %{row.width:9.4f}")
    shares = ", ".join(f"{status} {share:.2f} %" for status, share in found.shares.items())
    results.print(f"\nForecast: {found.share_forecast:.2f} % of {found.slots:,} slots\nStatus: {shares}\n")


PLUGIN = score

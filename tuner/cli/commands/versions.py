"""`tuner versions`."""

from typing import Annotated, Any

import typer

from tuner.cli.console import notify, print_json, results, working
from tuner.cli.listing import Entry, print_listing
from tuner.cli.options import Json, Store
from tuner.core.options import DEFAULT_STORE
from tuner.tracking.background import mirroring_versions

Name = Annotated[
    str, typer.Argument(metavar="NAME", help="A study's or a blend's name, or an exported folder.")
]
Serve = Annotated[int | None, typer.Option("--serve", metavar="N", help="Serve this version from now on.")]


def versions(name: Name, serve: Serve = None, store: Store = DEFAULT_STORE, as_json: Json = False) -> None:
    """List the versions of a name, or choose the one that is served."""
    with working("Listing the versions"), mirroring_versions(store, notify):
        from tuner.serving.listing import list_versions

        found = list_versions(name, store, notify, serve=serve)
    if as_json:
        print_json(found)
        return
    print_listing([_entry(each, name) for each in found], spare=("RMSE", "Against", "Made", "From"))
    if any(each["rating"] for each in found):
        results.print("\nRMSE is in the target's unit, on rows that neither version had seen.")


def _entry(version: dict[str, Any], name: str) -> Entry:
    rating = version["rating"] or {}
    status = "" if rating.get("promoted", True) else "worse"
    cells = {
        "Version": str(version["version"]),
        "Status": "served" if version["served"] else status,
        "From": version["origin"],
        "Data until": version["data_until"][:16].replace("T", " "),
        "Made": version["created"][:16].replace("T", " "),
        "RMSE": f"{rating['rmse']:,.5g}" if "rmse" in rating else "",
        "Against": f"{rating['served_rmse']:,.5g} of version {rating['against']}" if "rmse" in rating else "",
    }
    return Entry(cells, name, cells, "")


PLUGIN = versions

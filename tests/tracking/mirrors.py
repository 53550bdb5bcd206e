"""The mirror, run in the test's own process."""

from tuner.store.ledger import Ledger
from tuner.tracking.client import Client
from tuner.tracking.copying import catch_up


def mirrored(store):
    """A client, and the runs of the latest study's experiment by role, after catching up."""
    with Ledger(store) as ledger:
        client = Client(ledger)
        catch_up(ledger, client)
        roles = {}
        for run in client.find(client.experiment(ledger.study())):
            roles.setdefault(run.data.tags["tuner.role"], []).append(run)
        return client, roles


def counted(roles):
    assert {run.info.status for runs in roles.values() for run in runs} == {"FINISHED"}
    return {role: len(runs) for role, runs in roles.items()}


def add_report(store, text):
    (store / "reports/first").mkdir(parents=True, exist_ok=True)
    (store / "reports/first/report.html").write_text(text)
    with Ledger(store) as ledger:
        ledger.set_fact(ledger.study().id, "report", {"folder": "reports/first", "written": text})

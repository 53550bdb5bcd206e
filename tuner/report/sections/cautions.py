"""What a reader must know before trusting the answer."""

from tuner.report.evidence.records import Evidence
from tuner.report.sections.section import Finding
from tuner.report.statistics.searches import edges
from tuner.report.text import counted, duration, listed


def findings(evidence: Evidence) -> list[Finding]:
    found = []
    if evidence.is_shuffled:
        found.append(
            Finding(
                "The split is shuffled, so these errors are too low for a new period.",
                "The test rows lie among the training rows in time, and neighbours resemble each other.",
            )
        )
    ends = {each.name: edges(each.design, each.models["tuned"].row.params) for each in evidence.by_winner}
    if on_edge := [name for name in ends if ends[name]]:
        parameters = listed([*ends[on_edge[0]]])
        others = f" Of the {len(ends)} winners, {len(on_edge)} are: see Parameters." * (len(on_edge) > 1)
        found.append(
            Finding(
                "A winner sits on the edge of its space.",
                f"The winner of {on_edge[0]} is at an end of the values of {parameters}.{others} "
                "Where a parameter allows it, a wider space may do better.",
            )
        )
    steps = [step for each in evidence.searches for step in each.steps]
    if reused := [step.seconds for step in steps if step.reused]:
        found.append(
            Finding(
                "Search times leave out reused fits.",
                f"The store already held {len(reused):,} of {counted(len(steps), 'fit')}. Training those "
                f"took at least {duration(sum(reused))} on one thread. Only the Cost section leaves "
                "them out: the findings and the recommendations count them.",
            )
        )
    if len(evidence.hosts) > 1:
        found.append(
            Finding(
                f"Times come from {len(evidence.hosts)} hosts.",
                "Times compare only within a host. Tables and figures mark where each was taken.",
            )
        )
    if unfinished := [each.name for each in evidence.searches if each.study.status != "finished"]:
        found.append(
            Finding(
                "A larger budget has not finished.",
                f"For {listed(unfinished)}, the winner is that of the last budget that did.",
            )
        )
    return found

"""The default: run the fit that promises the most gain for its cost, and stop it once it is hopeless."""

import math
from collections.abc import Iterator
from dataclasses import replace

from tuner.core.fits import Curve, outlook
from tuner.core.metrics import Metric
from tuner.space import Candidate, Space
from tuner.strategies import Proposal
from tuner.strategies._explorer import Explorer, likely_trees
from tuner.strategies._screening import Screening
from tuner.strategies.tpe import Tpe

# Once it has enough results, TPE makes some proposals, in case the explorer wrote off a region too soon.
TPE_FROM, TPE_EVERY = 10, 5
# Until so many results are in, only screens and their promotions run.
EXPLORE_FROM = 24


class Auto(Tpe):
    bar: float = math.inf
    takes_results_in_any_order = True

    def __init__(self, space: Space, seed: int, metric: Metric = "rmse") -> None:
        super().__init__(space, seed, metric)
        self._explorer = Explorer(space, space.family.starts, self.generator)
        self._screening = Screening.of(space, self.generator)
        # By identity: what each screen, and each other fit, has cost or is likely to.
        self._screen_work: dict[str, float] = {}
        self._other_work: dict[str, float] = {}
        self._untold_to_tpe: list[tuple[Proposal, Curve | None]] = []

    def window(self, parallel: int) -> int:
        """A short search would be over before its first screens had been promoted."""
        if not self._screening:
            return parallel
        return min(parallel, math.ceil(parallel / 2) + len(self.proposed) // 4)

    def suggest(self) -> Iterator[Candidate]:
        results = self._explorer.results
        if screening := self._screening:
            yield from screening.starts()
            is_behind = sum(self._screen_work.values()) <= sum(self._other_work.values())
            if not (screening.has_screens and is_behind):
                yield from screening.promotions(self.bar)
            if screening.has_screens and (is_behind or results < EXPLORE_FROM):
                yield from screening.screens()
        else:
            yield from self._explorer.starts
        if results < TPE_FROM or len(self.proposed) % TPE_EVERY:
            yield from self._explorer.suggest()
        while self._untold_to_tpe:  # only now, since Optuna is slow to import
            super().tell(*self._untold_to_tpe.pop(0))
        yield from super().suggest()

    def propose(self, candidate: Candidate) -> Proposal:
        proposal = super().propose(candidate)
        self._explorer.begin(candidate)
        if screening := self._screening:
            screening.begin(candidate)
            self._note_work(candidate, likely_trees(self.space, candidate))
            if screening.is_screen(candidate) and screening.has_screens:
                return replace(proposal, stop=screening.stop_rule)
        return proposal

    def tell(self, proposal: Proposal, curve: Curve | None) -> None:
        candidate, error = proposal.candidate, proposal.error(curve)
        self._untold_to_tpe.append((proposal, curve))
        self.bar = min(self.bar, error)
        trees = best_trees = candidate.counts[-1]
        if curve is not None:
            errors = dict(curve[["trees", self.metric]].tolist())
            trees, best_trees = max(errors), min(errors, key=errors.__getitem__)
            if self._screening:  # at a high rate, the best count may lie far from any listed one
                error = errors[best_trees]
            if (
                (stop := proposal.stop)
                and stop.looks_at(trees)
                and trees < (end := stop.end(candidate.counts))
            ):
                # A slow learner that was cut short would have ended between where it was and its outlook.
                error = min(error, (errors[trees] + outlook(errors, trees, end)) / 2)
        self._explorer.learn(candidate, error, trees)
        if self._screening:
            self._screening.learn(candidate, error, best_trees, trees)
            self._note_work(candidate, trees)

    def _note_work(self, candidate: Candidate, trees: int) -> None:
        is_screen = self._screening and self._screening.is_screen(candidate)
        work = self._screen_work if is_screen else self._other_work
        work[candidate.identity] = self.space.family.work(candidate.params, trees)


PLUGIN = Auto

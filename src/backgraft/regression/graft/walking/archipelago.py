"""Islands that walk side by side, on whatever workers there are, and exchange their best between rounds."""

import math
from typing import cast

import numpy as np

from backgraft.regression.graft import costs
from backgraft.regression.graft.fitting.sample import Sample
from backgraft.regression.graft.front import SEARCH_DOUBT, Candidate, Front
from backgraft.regression.graft.priors import Priors
from backgraft.regression.graft.walking import rover
from backgraft.regression.graft.walking.island import Camp, Island
from backgraft.regression.graft.walking.pace import Pace
from backgraft.regression.graft.walking.scouting import FOLDS
from backgraft.regression.graft.walking.turns import Turn, Walker, take_turn
from backgraft.runtime.crew import Crew

_SHORTEST_TURN, _LONGEST_TURN = 0.05, 0.4  # seconds that an island walks between exchanges
_ROUNDS = 40  # of exchanges, in searches long enough for it
_MOST_ISLANDS = 256


def useful_workers(pace: Pace) -> int:
    walks = _walks(pace, _MOST_ISLANDS)
    return max(walks, FOLDS) if walks > 1 else 1


def _walks(pace: Pace, workers: int) -> int:
    """Counted work must not depend on the workers, so it is split more ways only as there is more of it."""
    if pace.total < 6 * _SHORTEST_TURN:
        return 1
    wanted = workers if pace.is_timed else 2 ** int(math.log(pace.total, 4))
    return min(max(2, wanted), _MOST_ISLANDS)


class Archipelago:
    def __init__(self, priors: Priors, pace: Pace, crew: Crew, seed: np.random.SeedSequence) -> None:
        self._priors, self._pace, self._crew, self._seed = crew.share(priors), pace, crew, seed
        self._prices: list[float] = []  # of a node, on each walk but the leading one
        self._rover: Walker | None = None

    def seeded(self, samples: list[Sample], until: float) -> list[Walker]:
        """A new island on each sample, with its first formulas planted."""
        return self._take_turns([Walker(sample) for sample in samples], until, None)

    def round(self, walkers: list[Walker], end: float) -> list[Walker]:
        """One turn for each island, in a search that cools until the share `end`."""
        pace, spent = self._pace, self._pace.spent
        shortest = max(_SHORTEST_TURN, 3 * costs.screening(*walkers[0].sample.columns.shape))
        turns = pace.turns(len(walkers), self._crew.size)
        turn = max(min(pace.total / _ROUNDS / turns, _LONGEST_TURN), shortest)
        length = min(turns * turn / pace.total, 0.15)
        until = end if spent + 1.5 * length > end else spent + length
        return self._take_turns(walkers, until, 1 - (spent + until) / 2 / end)

    def walk_from(self, home: Island, end: float, roving: bool) -> list[Candidate] | None:
        """A round in which one walk goes on and the others start from the best formula. `home` gathers their fronts.

        With `roving`, the rover stands in for one of several walks, and its new finds are returned.
        """
        count = _walks(self._pace, self._crew.size)
        roving = roving and count > 1
        prices = [home.camp.price, *self._prices, *[home.camp.price] * count][:count]
        starts = [home.camp.current] + [home.best] * (count - 1 - roving)
        walkers = [Walker(home.sample, self._camp_of(home, *pair)) for pair in zip(starts, prices, strict=False)]
        known, news = set(), None
        if roving:
            self._rover = self._rover or Walker(home.sample.head(rover.ROWS), kind=rover.Rover)
            known = {member.error for member in self._rover.camp.front} if self._rover.camp else set()
            *walkers, self._rover = self.round([*walkers, self._rover], end)
            news = [member for member in front_of(self._rover) if member.error not in known]
        else:
            walkers = self.round(walkers, end)

        camps = [cast(Camp, walker.camp) for walker in sorted(walkers, key=lambda walker: best_of(walker).priced())]
        for camp in camps[1:]:
            camps[0].front.merge(camp.front)
        home.resume(camps[0])
        self._prices = [camp.price for camp in camps[1:]]
        return news

    def _camp_of(self, home: Island, start: Candidate, price: float) -> Camp:
        front = Front(self._priors.max_size)
        front.merge(home.front)
        return Camp(front, start, price)

    def _take_turns(self, walkers: list[Walker], until: float, heat: float | None) -> list[Walker]:
        """Islands on the same rows borrow parts from each other."""
        slot, turns = self._pace.slot(until, self._pace.turns(len(walkers), self._crew.size)), []
        for walker, seed in zip(walkers, self._seed.spawn(len(walkers)), strict=True):
            self._crew.share(walker.sample)
            neighbours = [other for other in walkers if other.sample is walker.sample and other.camp]
            turns.append(Turn(walker, self._priors, seed, slot, [*map(best_of, neighbours[:3])], heat))
        camps, seconds = zip(*self._crew.map(take_turn, turns), strict=True)
        self._pace.count(sum(seconds))
        return [walker._replace(camp=camp) for walker, camp in zip(walkers, camps, strict=True)]


def front_of(walker: Walker) -> Front:
    return cast(Camp, walker.camp).front


def best_of(walker: Walker) -> Candidate:
    return front_of(walker).best(SEARCH_DOUBT)

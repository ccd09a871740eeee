"""Small simulated sites, kept out of the method's design. Shapes: T tastes, I items, K positions, n any items."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import pandas as pd

FEEDBACK, WORTH = np.array(["skip", "click", "order"]), np.array([0, 1, 5])
SKIP, CLICK, ORDER = range(3)
STYLE_DIM = 4
GUESSES = 200  # Tastes drawn from the population, among which a yardstick looks for the user's.


class Visit:
    """What has been shown and answered so far. It is all that a policy is told."""

    def __init__(self, items: int) -> None:
        self.lists: list[np.ndarray] = []
        self.levels: list[np.ndarray] = []
        self.counts = np.zeros((len(FEEDBACK), items), int)  # Of each level, by item.

    def add(self, items: np.ndarray, levels: np.ndarray) -> None:
        self.lists.append(items)
        self.levels.append(levels)
        self.counts[levels, items] += 1

    @property
    def shown(self) -> np.ndarray:
        return self.counts.sum(0)

    @property
    def taken(self) -> np.ndarray:
        return self.counts[CLICK:].sum(0)

    @property
    def worth(self) -> int:
        return int(WORTH @ self.counts.sum(1))


Policy = Callable[[Visit], np.ndarray]
NewPolicy = Callable[[np.random.Generator], Policy]  # Called at the start of each visit.


class World(ABC):
    """An item has a style and a quality, and a user a taste for one style. An order is a click that sells."""

    items: int
    list_len: int
    most_lists: int
    repeats = "always"
    one_choice = False  # Whether the items of a list compete for a single click, by a multinomial logit.
    order_chance: np.ndarray  # Of each item, once it is clicked.

    def __init__(self, seed: int) -> None:
        rng = np.random.default_rng([seed, 0])
        self.style, self.quality = _directions(rng, self.items), rng.normal(0, 0.25, self.items)
        self.guesses = self.liking(_directions(rng, GUESSES))
        self.stock(rng)

    @abstractmethod
    def stock(self, rng: np.random.Generator) -> None:
        """Draws what else the world knows of its items."""

    @abstractmethod
    def pull(self, visit: Visit) -> np.ndarray:
        """The odds of a click on each item now, for a user who neither likes nor dislikes it. Shape [I]."""

    @abstractmethod
    def leave_chance(self, visit: Visit) -> float:
        """After the latest list."""

    @abstractmethod
    def plan(self, visit: Visit, liking: np.ndarray) -> np.ndarray:
        """A list that is good for the whole visit, given the expected liking [I]."""

    def habit(self, visit: Visit) -> np.ndarray:
        """What the old recommender adds to its scores [I]."""
        return self.quality

    def liking(self, tastes: np.ndarray) -> np.ndarray:
        """The factor on the odds of a click. Shape [T, I]."""
        return np.exp(1.5 * tastes @ self.style.T + self.quality)

    def click_chances(self, odds: np.ndarray) -> np.ndarray:
        """For lists with the odds [T, K]. Lower positions are noticed less."""
        odds = odds / np.sqrt(1 + 0.5 * np.arange(self.list_len))
        return odds / (1 + (odds.sum(1, keepdims=True) if self.one_choice else odds))

    def likelihood(self, odds: np.ndarray, clicked: np.ndarray) -> np.ndarray:
        """Of the clicks [K] on a list with the odds [T, K]. Shape [T]."""
        chances = self.click_chances(odds)
        if self.one_choice:
            return chances @ clicked if clicked.any() else 1 - chances.sum(1)
        return np.abs(chances - ~clicked).prod(1)

    def best(self, visit: Visit, scores: np.ndarray) -> np.ndarray:
        barred = (visit.shown > 0) & (self.repeats == "session")
        return np.argsort(np.where(barred, np.inf, -scores))[: self.list_len]

    def earnings(self, visit: Visit, liking: np.ndarray) -> np.ndarray:
        """What each item would earn now, alone at the top of a list. Shape [I]."""
        odds = liking * self.pull(visit)
        return odds / (1 + odds) * (WORTH[CLICK] + (WORTH[ORDER] - WORTH[CLICK]) * self.order_chance)

    def old_recommender(self, rng: np.random.Generator) -> Policy:
        """Draws items in the style of those taken so far, more strictly in some visits than in others."""
        strictness = rng.uniform(0.5, 3)

        def policy(visit: Visit) -> np.ndarray:
            style = visit.taken @ self.style / (1 + visit.taken.sum())
            weights = np.exp(strictness * (self.style @ style + self.habit(visit)))
            return self.best(visit, weights / rng.exponential(size=self.items))

        return policy

    def myopic(self, _: np.random.Generator) -> Policy:
        return self._yardstick(lambda visit, liking: self.best(visit, self.earnings(visit, liking)))

    def planner(self, _: np.random.Generator) -> Policy:
        return self._yardstick(self.plan)

    def _yardstick(self, choose: Callable[[Visit, np.ndarray], np.ndarray]) -> Policy:
        """Knows the rules, and weighs the guessed tastes by how well they explain the clicks."""
        weights, odds = np.ones(GUESSES), np.zeros(0)

        def policy(visit: Visit) -> np.ndarray:
            nonlocal weights, odds
            if visit.lists:
                weights = weights * self.likelihood(odds, visit.levels[-1] > SKIP)
            items = choose(visit, np.average(self.guesses, 0, weights))
            odds = self.guesses[:, items] * self.pull(visit)[items]
            return items

        return policy

    def visit(self, new_policy: NewPolicy, user: int) -> Visit:
        """A user has the same taste and the same random draws whatever the policy, so that results can be paired."""
        rng, policy_rng = np.random.default_rng([user, 1]).spawn(2)
        liking, policy, visit = self.liking(_directions(rng, 1)), new_policy(policy_rng), Visit(self.items)
        for _ in range(self.most_lists):
            items = policy(visit)
            if len(set(items)) != self.list_len or (self.repeats == "session" and visit.shown[items].any()):
                raise ValueError(f"{items} is not a list of {self.list_len} different items that may be shown")
            chances = self.click_chances(liking[:, items] * self.pull(visit)[items])[0]
            if self.one_choice:
                clicked = np.arange(self.list_len) == chances.cumsum().searchsorted(rng.random())
            else:
                clicked = rng.random(self.list_len) < chances
            visit.add(items, clicked * np.where(rng.random(self.list_len) < self.order_chance[items], ORDER, CLICK))
            if rng.random() < self.leave_chance(visit):
                break
        return visit

    def worths(self, new_policy: NewPolicy, users: range) -> np.ndarray:
        return np.array([self.visit(new_policy, user).worth for user in users])

    def log(self, users: range) -> pd.DataFrame:
        """One visit of each user under the old recommender. Users arrive ten minutes apart."""
        rows = []
        for arrival, user in enumerate(users):
            visit = self.visit(self.old_recommender, user)
            for step, (items, levels) in enumerate(zip(visit.lists, visit.levels, strict=True)):
                time = 1_750_000_000 + 600 * arrival + 40 * step
                rows += [(user, f"{user}.{step}", *pair, time) for pair in zip(items, FEEDBACK[levels], strict=True)]
        return pd.DataFrame(rows, columns=["user", "list", "item", "feedback", "time"])


def _directions(rng: np.random.Generator, count: int) -> np.ndarray:
    vectors = rng.normal(size=(count, STYLE_DIM))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class Fashion(World):
    """Shoppers pick at most one garment from a list, and judge its discount against the discounts that they have lately
    been shown. A sale draws them only while sales are rare, and makes full prices look dear."""

    items, list_len, most_lists, repeats, one_choice = 280, 4, 16, "session", True

    def stock(self, rng: np.random.Generator) -> None:
        self.on_sale = rng.random(self.items) < 0.4
        self.order_chance = np.full(self.items, 0.3)

    def pull(self, visit: Visit) -> np.ndarray:
        expected = 0.0
        for items in visit.lists:
            expected += 0.5 * (self.on_sale[items].mean() - expected)
        return 0.02 * np.exp(3.5 * (self.on_sale - expected))

    def leave_chance(self, visit: Visit) -> float:
        return 0.0

    def plan(self, visit: Visit, liking: np.ndarray) -> np.ndarray:
        """One bargain, at the top of a list of full prices."""
        return np.r_[self.best(visit, liking * self.on_sale)[0], self.best(visit, liking * ~self.on_sale)[:-1]]


class Travel(World):
    """Travellers browse outings and hotels. Hotels sell best, but whoever books one has finished and leaves content.
    The others drift away, the more readily the longer they have stayed."""

    items, list_len, most_lists = 160, 5, 30

    def stock(self, rng: np.random.Generator) -> None:
        self.hotel = rng.random(self.items) < 0.2
        self.order_chance = np.where(self.hotel, 0.6, 0.1)

    def pull(self, visit: Visit) -> np.ndarray:
        return np.where(self.hotel, 0.1, 0.09) * 0.4**visit.taken

    def leave_chance(self, visit: Visit) -> float:
        return 1.0 if visit.counts[ORDER, self.hotel].any() else 0.005 * len(visit.lists)

    def plan(self, visit: Visit, liking: np.ndarray) -> np.ndarray:
        """Keeps the hotels back until the traveller is about to go anyway."""
        return self.best(visit, self.earnings(visit, liking) * (~self.hotel | (len(visit.lists) >= 22)))


class Furniture(World):
    """Small goods are noticed at once and then overlooked. A large piece is passed over at first, and tempts most
    at about the fifth sight. Nothing is bought twice. The old recommender often shows an item again."""

    items, list_len, most_lists = 120, 3, 30

    def stock(self, rng: np.random.Generator) -> None:
        self.large = rng.random(self.items) < 0.4
        self.order_chance = np.where(self.large, 0.7, 0.1)

    def pull(self, visit: Visit) -> np.ndarray:
        grown = 0.3 * np.exp(-0.2 * (visit.shown - 4) ** 2)
        return np.where(self.large, grown, 0.1 * 0.6**visit.shown) * (visit.counts[ORDER] == 0)

    def leave_chance(self, visit: Visit) -> float:
        return 0.02

    def habit(self, visit: Visit) -> np.ndarray:
        scores = self.quality.copy()
        if visit.lists:
            scores[visit.lists[-1][visit.levels[-1] < ORDER]] += 2
        return scores

    def plan(self, visit: Visit, liking: np.ndarray) -> np.ndarray:
        """Stays with a large piece until it is bought or its best moment has passed."""
        hopeful = self.large & (visit.counts[ORDER] == 0) & (visit.shown < 7)
        return self.best(visit, liking * hopeful * (1 + visit.shown))


WORLDS: dict[str, type[World]] = {"fashion": Fashion, "travel": Travel, "furniture": Furniture}

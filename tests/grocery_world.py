"""A planted shop. What a user wants depends on the last thing taken, and substitutes in a list share their clicks."""

import numpy as np
import pandas as pd

LIST_LEN = 3
SESSION_LEN = 15
MEALS = [("bread", "milk", "eggs"), ("pasta", "sauce", "cheese")]
ITEMS = [f"{kind} {number}" for meal in MEALS for kind in meal for number in range(4)]
ORDER_SHARE = 0.2
AWKWARD = ["<script>alert(1)</script>", "a|b *c*", "tab\there", "line\nbreak", "=1+1", "\x1b[31m &amp; `é`"]


def kind_of(item):
    return item.split()[0]


def wish(last, item):
    """The chance of a positive for an item that is shown without a substitute."""
    if last is None:
        return 0.3
    if kind_of(item) == kind_of(last):
        return 0.65
    return 0.45 if any(kind_of(item) in meal and kind_of(last) in meal for meal in MEALS) else 0.05


def chances(last, shown):
    kinds = [kind_of(item) for item in shown]
    return np.array([wish(last, item) / kinds.count(kind_of(item)) for item in shown])


def top_k(last):
    """The best items one by one, by the world's own numbers."""
    return sorted(ITEMS, key=lambda item: -wish(last, item))[:LIST_LEN]


def session(choose, rng):
    """Yields each list and its feedback. `choose` gets the last positive."""
    last = None
    for _ in range(SESSION_LEN):
        shown = choose(last)
        taken = rng.random(LIST_LEN) < chances(last, shown)
        feedback = np.where(taken, np.where(rng.random(LIST_LEN) < ORDER_SHARE, "order", "click"), "skip").tolist()
        yield shown, feedback
        last = next((item for item, took in zip(shown[::-1], taken[::-1], strict=True) if took), last)


def make_log(users):
    """An old recommender shows random items, leaning toward what is wanted."""
    rng = np.random.default_rng(0)

    def choose(last):
        weights = np.array([wish(last, item) + 0.15 for item in ITEMS])
        return rng.choice(ITEMS, LIST_LEN, replace=False, p=weights / weights.sum()).tolist()

    rows = [
        (f"user {user}", step, item, label, user * 100 + step)
        for user in range(users)
        for step, (shown, feedback) in enumerate(session(choose, rng))
        for item, label in zip(shown, feedback, strict=True)
    ]
    return pd.DataFrame(rows, columns=["user", "list", "item", "feedback", "time"])

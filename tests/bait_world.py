"""A planted site whose users leave. Bait is clicked most, and whoever clicks it is likely to go."""

import numpy as np
import pandas as pd

LIST_LEN = 2
LIMIT = 20  # The site ends a session after so many lists.
CLICKED = {"bait": 0.55, "fair": 0.35, "dull": 0.05}
LOGGED = {"bait": 0.2, "fair": 0.6, "dull": 0.2}  # The old recommender's shares.
LEAVING, LEAVING_AFTER_BAIT = 0.03, 0.7
KEENNESS = (0.5, 1.5)  # A user's factor on all clicks.
EACH = 6
ITEMS = [f"{kind} {number}" for kind in CLICKED for number in range(EACH)]


def kind_of(item):
    return item.split()[0]


def session(choose, rng):
    """Yields each list and its feedback."""
    keenness = rng.choice(KEENNESS)
    for _ in range(LIMIT):
        shown = choose()
        taken = [item for item in shown if rng.random() < keenness * CLICKED[kind_of(item)]]
        yield shown, ["click" if item in taken else "skip" for item in shown]
        if rng.random() < (LEAVING_AFTER_BAIT if "bait" in map(kind_of, taken) else LEAVING):
            return


def make_log(users):
    rng, shares = np.random.default_rng(0), [LOGGED[kind_of(item)] / EACH for item in ITEMS]

    def choose():
        return rng.choice(ITEMS, LIST_LEN, replace=False, p=shares).tolist()

    rows = [
        (f"user {user}", step, item, label, user * 100 + step)
        for user in range(users)
        for step, (shown, feedback) in enumerate(session(choose, rng))
        for item, label in zip(shown, feedback, strict=True)
    ]
    return pd.DataFrame(rows, columns=["user", "list", "item", "feedback", "time"])

"""`--mode=test --log=NEWER`: scores saved runs on events that came after their own logs."""

from dataclasses import replace

import numpy as np

from lird_tf import records
from lird_tf.config import Config
from lird_tf.data.queries import draw_among
from lird_tf.data.timeline import Timeline
from lird_tf.errors import InputError, listing
from lird_tf.evaluation.held_out import QUERIES, measure
from lird_tf.evaluation.metrics import Scores
from lird_tf.io.log import read_log
from lird_tf.options import Options
from lird_tf.randomness import generator
from lird_tf.serving.ids import ItemRows
from lird_tf.serving.recommender import Recommender
from lird_tf.storage.folder import RunFolder
from lird_tf.training.tables import aligned, paired_rows


def score_runs(folders: list[RunFolder], config: Config, options: Options) -> str:
    """Every run gets the same queries. Earlier rows of the log are history; an item new to a run counts as its miss."""
    for folder in folders:
        folder.check_policy(options.policy)
    config = replace(config, seed=0, list_len=min(folder.config().list_len for folder in folders))
    log, ends = read_log(config), [folder.read_json("log.json")["last_time"] for folder in folders]
    config, timeline = replace(config, rewards=log.rewards), Timeline(log.events, config.list_len, log.taken)
    if log.seconds is None or None in ends:
        later, which = np.ones(len(log.events.item), bool), "There are no times to compare, so all events count as new."
    else:
        later = log.seconds > max(ends)
        which = f"{later.sum():,} events came after the training log{'s' * (len(ends) > 1)}; the others are history."
    if not (later & (log.events.level > 0)).any():
        raise InputError(f"{config.log} has no click or order later than the events that were trained on")
    queries = draw_among(timeline, later, log.has_sessions, QUERIES, generator(0, "later events"))

    histories, barred = [], []
    for part in records.chunks(len(queries.at), 128):
        state = timeline.states(queries.at[part], config.repeats)
        histories += [rows[rows > 0][::-1] for rows in state.history]
        barred += [rows[rows > 0] for rows in state.barred]
    scores, notes, own_rows = {}, [], ItemRows(log.item_ids)
    for folder in folders:
        model = Recommender.load(folder.path, options.policy)
        rows = np.array(model.rows(log.item_ids), np.int32)
        if not rows.any():
            raise InputError(
                f"{config.log} has no item of {folder.path}, whose ids look like {listing(model.names, 3)}"
            )
        found = model.rank_rows([rows[some] for some in histories], [rows[some] for some in barred], None)
        lists = np.zeros((len(found), config.list_len), np.int32)
        for row, one in zip(lists, found, strict=True):
            row[: len(one.items)] = own_rows(one.items[: config.list_len])
        shown = len({item for one in found for item in one.items}) / len(model.names)
        scores[str(folder.path)] = Scores(measure(lists, queries, config), queries.user, shown)
        new = (rows[queries.relevant[queries.relevant > 0]] == 0).mean()
        notes.append(f"  {new:.1%} of the items that users took are unknown to {folder.path}.")
    title = f"The next list of {config.list_len} on {len(queries.at):,} queries, with 95% intervals"
    return "\n".join([log.summary, which, "", title, aligned(paired_rows(scores, "NDCG")), *notes])

import shutil
from concurrent.futures import ThreadPoolExecutor

import grocery_world as world
import pytest

from lird_tf import InputError, Recommender
from lird_tf.agent.policy import save_policy
from lird_tf.storage import kept_log, policies
from lird_tf.storage.folder import RunFolder
from lird_tf.training.stages import Stages


def test_empty_and_unknown_histories_get_the_same_full_list(shop_model):
    empty, unknown, mixed, known = shop_model.recommend([[], ["caviar"], ["pasta 1", "caviar"], ["pasta 1"]])
    assert empty == unknown
    assert len(set(empty)) == 3
    assert mixed == known
    assert shop_model.recommend([]) == []


def test_a_list_does_not_depend_on_the_other_histories(shop_model):
    histories = [[item] * (1 + at) for at, item in enumerate(world.ITEMS)] * 6
    assert shop_model.recommend(histories) == [shop_model.recommend([history])[0] for history in histories]


def test_exclusions_hold_and_can_shorten_the_list(shop_model):
    usual = shop_model.recommend([["bread 0"]])[0]
    other, short, none = shop_model.recommend([["bread 0"]] * 3, exclude=[usual, world.ITEMS[2:], world.ITEMS])
    assert len(set(other) - set(usual)) == 3
    assert sorted(short) == world.ITEMS[:2]
    assert none == []


def test_a_session_starts_like_a_history_and_follows_its_feedback(shop_model):
    session = shop_model.start_session(["bread 0"])
    assert session.recommend() == session.recommend() == shop_model.recommend([["bread 0"]])[0]
    session.observe(["milk 1", "milk 1", "caviar", "eggs 0", "sauce 2"], ["skip", "skip", "click", "skip", "order"])
    assert set(map(world.kind_of, session.recommend())) == set(world.MEALS[1])


def test_the_warm_start_of_a_log_without_skips_does_not_repeat_a_skipped_list(positives_run):
    session = Recommender.load(positives_run, "warm_start").start_session(["bread 0"])
    first = session.recommend()
    session.observe(first, ["skip"] * 4)
    assert len(set(first) & set(session.recommend())) <= 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda model: model.recommend(["bread 0"]), "expected a list"),
        (lambda model: model.recommend([[], []], exclude=[[]]), "one list for each history"),
        (lambda model: model.start_session().observe(["bread 0"], []), "one feedback for each item"),
        (lambda model: model.start_session().observe(["bread 0"], ["love"]), "'love' is not skip"),
    ],
)
def test_a_wrong_call_names_the_cause(shop_model, call, cause):
    with pytest.raises(InputError, match=cause):
        call(shop_model)


def test_a_moved_run_needs_no_checkpoint_and_keeps_ddpgs_last_policy(shop_run, tmp_path):
    copy = shutil.copytree(shop_run, tmp_path / "runs [old]", ignore=shutil.ignore_patterns("checkpoints", "stages"))
    (items,) = Recommender.load(copy, "ddpg_last").recommend([["bread 0"]])
    assert set(map(world.kind_of, items)) == set(world.MEALS[0])
    (copy / "policy.npz").write_bytes(b"cut")
    with pytest.raises(InputError, match="missing or damaged"):
        Recommender.load(copy)


def test_only_available_items_are_shown_and_unknown_ones_are_counted(shop_model, paper_run):
    for model in (shop_model, Recommender.load(paper_run)):
        (found,) = model.rank([["caviar", "bread 0", "truffle"]], [["milk 1"]], ["milk 1", "eggs 2", "sauce 0", "gin"])
        assert (sorted(found.items), len(found.scores), found.unknown) == (["eggs 2", "sauce 0"], 2, 2)
        assert model.start_session().recommend(available=["eggs 2"]) == ["eggs 2"]
        assert model.recommend([[]], available=[]) == [[]]


def test_threads_get_the_lists_that_one_thread_gets(shop_run):
    model = Recommender.load(shop_run)  # A new one, so that the threads also build its graph.

    def visit(item):
        session = model.start_session([item])
        session.observe(session.recommend(), ["skip", "click", "skip"])
        return session.recommend(), model.recommend([[item]])

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(visit, world.ITEMS * 4)) == list(map(visit, world.ITEMS * 4))


def test_the_pool_of_a_large_catalogue_gives_the_lists_of_the_whole(positives_run, monkeypatch):
    whole, folder = Recommender.load(positives_run, "warm_start"), RunFolder(positives_run)
    monkeypatch.setattr("lird_tf.features.history.WHOLE", 0)
    monkeypatch.setattr("lird_tf.features.history.POPULAR", 24)
    parts, read = Stages(kept_log.dataset(folder), folder).policy, policies.read
    graphs = save_policy(parts, parts.warm_start, whole.config).graphs
    monkeypatch.setattr(policies, "read", lambda *named: read(*named)._replace(graphs=graphs))
    pooled, histories = Recommender.load(positives_run, "warm_start"), [world.ITEMS[:end] for end in range(24)]
    for limits in ({}, {"exclude": histories}, {"available": world.ITEMS[::5]}):
        assert pooled.recommend(histories, **limits) == whole.recommend(histories, **limits)

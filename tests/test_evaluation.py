import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics import average_precision_score, ndcg_score

from lird_tf import Config
from lird_tf.data.queries import Queries
from lird_tf.evaluation import metrics
from lird_tf.evaluation.baselines.ranker import top_items
from lird_tf.evaluation.baselines.tuning import Result
from lird_tf.evaluation.held_out import measure
from lird_tf.evaluation.metrics import Estimate
from lird_tf.features import cooccurrence
from lird_tf.io.log import Events
from lird_tf.simulator import accuracy
from lird_tf.training import report

USERS = np.arange(100)


def test_list_metrics_match_hand_worked_cases():
    lists, relevant = np.array([[1, 2, 3], [1, 2, 3], [4, 0, 0]]), np.array([[2, 0, 0, 0], [1, 3, 7, 8], [5, 0, 0, 0]])
    levels = np.array([[1, 0, 0, 0], [1, 2, 1, 1], [2, 0, 0, 0]])
    got = measure(lists, Queries(None, None, relevant, levels), Config(sigma=0.5))
    np.testing.assert_allclose(got["NDCG"], [0.6309, (1 + 5 / 2) / (5 + 0.6309 + 1 / 2), 0], atol=1e-4)
    np.testing.assert_allclose(got["MAP"], [1 / 2, (1 + 2 / 3) / 3, 0])
    np.testing.assert_allclose(got["return"], [0.5, 1 + 5 / 4, 0])


def test_ndcg_and_map_match_scikit_learn():
    gains, order = np.random.default_rng(0).choice([0, 0, 1, 5], (60, 6)), -np.arange(6)
    for k in (3, 6):
        expected = [ndcg_score([row], [order], k=k) for row in gains]
        np.testing.assert_allclose(metrics.ndcg(gains[:, :k], gains), expected)
    expected = [average_precision_score(row > 0, order) if row.any() else 0 for row in gains]
    np.testing.assert_allclose(metrics.average_precision(gains, gains), expected)


def test_diversity_and_coverage_match_hand_worked_cases():
    embeddings, lists = (
        np.array([[0, 0], [2, 0], [0, 1], [1, 0], [5, 5.0]]),
        np.array([[1, 2, 3], [1, 3, 0], [2, 0, 0]]),
    )
    np.testing.assert_allclose(metrics.diversity(lists, embeddings), [2 / 3, 0, 0])
    assert metrics.coverage(lists, 5) == 3 / 4


def test_prediction_metrics_match_hand_worked_cases():
    chance, happened = np.array([0.8, 0.8, 0.4, 0.1]), np.array([True, False, True, False])
    assert accuracy.log_loss(chance, happened) == pytest.approx(-np.log(0.8 * 0.2 * 0.4 * 0.9) / 4)
    assert accuracy.auc(chance, happened) == 2.5 / 4
    assert accuracy.calibration_error(chance, happened) == pytest.approx((0.6 + 0.6 + 0.1) / 4)


def test_an_interval_counts_users_not_rows():
    values = np.random.default_rng(0).normal(size=100)
    margin = stats.t.ppf(0.975, 99) * stats.sem(values)
    assert metrics.estimate(values, USERS).margin == pytest.approx(margin)
    assert metrics.estimate(values.repeat(9), USERS.repeat(9)).margin == pytest.approx(margin)


def test_the_report_says_when_a_baseline_wins(shop_data):
    gaps = {"LIRD": 0, "EASE": 0.05, "popularity": -0.05, "own frequency": 0.001}
    lines = report.held_out_lines(
        {name: Result(Estimate(0.2, 0.01), Estimate(gap, 0.01)) for name, gap in gaps.items()}, shop_data
    )
    assert "  LIRD loses to EASE here." in lines
    assert "  LIRD is within noise of own frequency." in lines


def test_top_items_are_in_order_and_allowed():
    rows, scores, barred = np.array([1, 2, 5, 7]), np.array([[1, 5, 3, 4]] * 2), np.array([[2, 0, 9], [2, 7, 6]])
    assert top_items(rows, scores, barred, 3).tolist() == [[7, 5, 1], [5, 1, 0]]


def test_ease_is_ridge_regression_of_each_item_on_the_others():
    x = (np.random.default_rng(0).random((40, 6)) < 0.4).astype(np.float32)
    weights = cooccurrence.Ease(sparse.csr_array(x)).weights(3)
    np.testing.assert_allclose(
        weights[1:, 0], np.linalg.solve(x[:, 1:].T @ x[:, 1:] + 3 * np.eye(5), x[:, 1:].T @ x[:, 0]), atol=1e-5
    )
    assert not np.diag(weights).any()


def test_every_table_finds_an_items_partner():
    user, item = np.arange(60) // 2, np.resize([1, 2, 3, 4, 5, 6], 60)
    tables = cooccurrence.fit_cooccurrence(Events(user, user, user, item, item * 0 + 1, user), True, 7)
    for slots, rows, weights in (tables.user, tables.basket, tables.near):
        assert rows[np.arange(len(rows)), weights.argmax(1)][slots].tolist() == [0, 2, 1, 4, 3, 6, 5]

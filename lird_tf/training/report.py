"""What a run tells its user at the end."""

from typing import Any

from lird_tf.data.dataset import TEST, Dataset
from lird_tf.data.queries import draw_queries, query_states
from lird_tf.errors import printable
from lird_tf.evaluation import fidelity
from lird_tf.evaluation.baselines.tuning import Result
from lird_tf.evaluation.shipping import NAMES
from lird_tf.randomness import generator
from lird_tf.simulator.rollout import Policy, first_lists
from lird_tf.training.choice import Verdict
from lird_tf.training.tables import aligned

EXAMPLES = 4
SHOWN_HISTORY = 5


def examples(policy: Policy, data: Dataset) -> list[list[list[str]]]:
    """The names in a few held-out histories, and in their lists."""
    state = query_states(data, draw_queries(data, TEST, EXAMPLES, generator(data.config.seed, "examples")))
    pairs = zip(state.history[:, SHOWN_HISTORY - 1 :: -1], first_lists(policy, state), strict=True)
    return [[[data.log.names[row] for row in rows if row] for rows in pair] for pair in pairs]


def write(metrics: dict[str, Any], example_lists: list[list[list[str]]], data: Dataset) -> str:
    example_lines = ["Held-out histories (their last items, oldest first) and their lists"]
    for pair in example_lists:
        history, items = (printable(" | ".join(names)) or "(nothing)" for names in pair)
        example_lines += [f"  after  {history}", f"  show   {items}", ""]
    sections = [
        shipping_lines(metrics.get("rule"), metrics["updates"], data),
        fidelity_lines(metrics["fidelity"], data),
        example_lines[:-1],
        held_out_lines(metrics["held_out"], data),
    ]
    return "".join("\n" + "\n".join(section) + "\n" for section in sections)


def fidelity_lines(report: fidelity.Report, data: Dataset) -> list[str]:
    def shown(number: float | None, digits: int) -> str:
        return "" if number is None else f"{number:.{digits}f}"

    rows = [
        ["", "log loss", "AUC", "calibration error", "session return", "lists a session"],
        ["the log", "", "", "", shown(report.logged_return, 2), shown(report.logged_length, 1)],
        ["base rate", shown(report.base_rate_log_loss, 3), "", "", "", ""],
        ["item rate by position", shown(report.item_rate_log_loss, 3), "", "", "", ""],
    ]
    for name, row in report.simulators.items():
        cells = (shown(number, 3) for number in (row.log_loss, row.auc, row.calibration_error))
        rows.append([name, *cells, shown(row.simulated_return, 2), shown(row.simulated_length, 1)])
    sampled = "" if data.log.has_skips else " (the log has no skips, so these are sampled ones)"
    lines, trained_on = (
        [f"Simulators on test users{sampled}", aligned(rows)],
        report.simulators.get(data.config.simulator),
    )
    if trained_on and not trained_on.log_loss_saved.above_zero:
        lines.append(
            f"  The {data.config.simulator} simulator, which DDPG trained on, is no better than each item's rate."
        )
    return lines


def shipping_lines(verdict: Verdict | None, updates: int, data: Dataset) -> list[str]:
    if verdict is None:
        return [f"Shipped: DDPG's policy, after {updates:,} updates. No rule checked it, so it may do harm."]
    lines = [
        f"Shipped: {NAMES[verdict.shipped]}.",
        f"Why: {'; '.join(verdict.reasons)}.",
        f"How sure: {_certainty(verdict, data)}",
    ]
    source = "measured" if data.config.simulator == "environment" else "simulator's estimate"
    rows = [
        [
            f"{NAMES[name]}, {source}" if name in NAMES else "the log's recommender, real",
            one.worth.show(2),
            f"{one.length:.1f}",
        ]
        for name, one in verdict.sessions.items()
    ]
    lines += [aligned([["", "a session's rewards", "its lists"], *rows])] if rows else []
    for name, found in verdict.overlap.items():
        if found:
            lines += [
                f"  The log showed {found.items:,} items that {NAMES[name]} favours. They earned "
                f"{found.reward:.3f} each, and the simulator was off by {found.reward_error.show(3, '+')}.",
                f"  Without any simulator: one list of them changes the rest of a real session by "
                f"{found.gain.show(2, '+')}.",
            ]
    return [
        *lines,
        f"  DDPG made {updates:,} updates, and changed held-out NDCG by {verdict.ndcg_change.show(4, '+')}.",
    ]


def _certainty(verdict: Verdict, data: Dataset) -> str:
    if not data.log.has_impressions:
        return "this log does not show what a list causes, so it cannot tell what a session will earn."
    if verdict.estimate is None and verdict.shipped == "ddpg":
        return "it cannot tell what a session will earn, because the policy goes far beyond what the log shows."
    if verdict.estimate is None:
        return "it cannot tell what a session will earn, because real events do not bear an estimate out."
    if data.config.simulator == "environment":
        return f"a session earned {verdict.estimate.show(2)} in the environment."
    return (
        f"a session should earn about {verdict.estimate.mean:.3g}, against {verdict.sessions['log'].worth.mean:.3g} "
        "in the log. That is a simulator's estimate, and only an online test gives the truth."
    )


def held_out_lines(results: dict[str, Result], data: Dataset) -> list[str]:
    whom = "held-out users" if data.config.split == "users" else "the latest sessions"
    lines = [f"NDCG@{data.config.list_len} of the next list on {whom}, with 95% intervals"]
    for name, result in results.items():
        gap = "" if name == "LIRD" else f"   {result.against_lird.show(4, '+')} against LIRD"
        lines.append(f"  {name:<15}{result.ndcg.show(4)}{gap}")
    gaps = {name: result.against_lird for name, result in results.items() if name != "LIRD"}
    winners = [name for name, gap in gaps.items() if gap.above_zero]
    ties = [name for name, gap in gaps.items() if not gap.above_zero and not gap.below_zero]
    if winners:
        lines.append(f"  LIRD loses to {', '.join(winners)} here.")
    if ties:
        lines.append(f"  LIRD is within noise of {', '.join(ties)}.")
    if not winners and not ties:
        lines.append("  LIRD beats every baseline.")
    if data.log.has_impressions:
        lines.append("  Users could take only what they were shown, so this favours lists like the logged ones.")
    return lines

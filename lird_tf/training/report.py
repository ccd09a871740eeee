"""What a run tells its user at the end."""

from typing import Any

from lird_tf.data.dataset import TEST, Dataset
from lird_tf.data.queries import draw_queries, query_states
from lird_tf.errors import printable
from lird_tf.evaluation import fidelity
from lird_tf.evaluation.baselines.tuning import Result
from lird_tf.evaluation.shipping import MOST_DRIFT, Verdict
from lird_tf.randomness import generator
from lird_tf.simulator.rollout import Policy, first_lists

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
        fidelity_lines(metrics["fidelity"], data),
        shipping_lines(metrics.get("rule"), metrics["updates"]),
        example_lines[:-1],
        held_out_lines(metrics["held_out"], data),
    ]
    return "".join("\n" + "\n".join(section) + "\n" for section in sections)


def fidelity_lines(report: fidelity.Report, data: Dataset) -> list[str]:
    lines = [
        "Simulators on held-out data"
        + ("" if data.log.has_skips else " (the log has no skips, so these are sampled ones)"),
        f"  {'':<12}{'log loss':>9}{'AUC':>8}{'calibration error':>19}{'session return':>16}",
        f"  {'the log':<12}{'':>36}{report.logged_return:>16.2f}",
        f"  {'base rate':<12}{report.base_rate_log_loss:>9.3f}",
    ]
    for name, row in report.simulators.items():
        auc = "-" if row.auc is None else f"{row.auc:.3f}"
        lines.append(
            f"  {name:<12}{row.log_loss:>9.3f}{auc:>8}{row.calibration_error:>19.3f}{row.simulated_return:>16.2f}"
        )
    trained_on = report.simulators.get(data.config.simulator)
    if trained_on and trained_on.log_loss >= report.base_rate_log_loss:
        lines.append(
            f"  The {data.config.simulator} simulator, which DDPG trained on, is no better than the base rate."
        )
    return lines


def shipping_lines(verdict: Verdict | None, updates: int) -> list[str]:
    if verdict is None:
        return [f"Shipped: DDPG's policy, after {updates:,} updates. No rule checked it."]
    outcome = (
        f"the warm start, not DDPG's policy: {'; '.join(verdict.objections)}" if verdict.objections else "DDPG's policy"
    )
    return [
        f"Shipped: {outcome}.",
        f"  DDPG made {updates:,} updates. Session returns are simulators' estimates, on validation users.",
        f"  judge      {verdict.judge_return_warm_start:.2f} for the warm start, "
        f"{verdict.judge_return_ddpg:.2f} for DDPG: {verdict.judge_gain.show(2, '+')}",
        f"  simulator  {verdict.simulator_return_ddpg:.2f} for DDPG, {verdict.disagreement:.0%} from the judge",
        f"  drift      {verdict.drift:.2f} nats an item (the limit is {MOST_DRIFT:g})",
        f"  NDCG       {verdict.ndcg_change.show(4, '+')} against the warm start",
    ]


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

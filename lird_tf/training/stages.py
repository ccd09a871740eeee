"""What is fitted before DDPG. Each stage is kept in the run folder under a key of all that it depends on."""

from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lird_tf.agent.warm_start import fit_warm_start
from lird_tf.data.dataset import TRAIN, Dataset
from lird_tf.nets.graph import Arrays
from lird_tf.nets.skipgram import fit_embeddings
from lird_tf.simulator.cosine import MOST_RECORDS, CosineModel
from lird_tf.simulator.fitting import fit_models
from lird_tf.simulator.learned import LearnedModel
from lird_tf.simulator.simulator import ResponseModel
from lird_tf.storage.folder import Parts, RunFolder

# With more threads, rounding would follow the number of cores, and idle ones would spin against TensorFlow's.
one_blas_thread = threadpool_limits.wrap(limits=1, user_api="blas")


class Fitted(NamedTuple):
    policy: Parts
    models: dict[str, ResponseModel]  # By the names that --simulator takes, and "judge".
    guide: Arrays  # One of the learned models; empty if there is none.
    reward_unit: float  # DDPG learns from rewards divided by this.


def fit_stages(data: Dataset, folder: RunFolder, reuse: str = "", testing: bool = False) -> Fitted:
    """A test needs the learned simulators even where training did not."""
    config = data.config

    def key(*settings: str) -> tuple[object, ...]:
        return data.digest, *(getattr(config, name) for name in ("seed", "item_dim", *settings))

    def embed() -> Parts:
        own = data.own_embeddings
        vectors = (
            fit_embeddings(data.positives(TRAIN), data.item_rows, config.item_dim, config.seed) if own is None else own
        )
        return {"items": {"embeddings": vectors}}

    policy = folder.stage("embeddings", key(), embed, reuse)
    embeddings, reward_unit = policy["items"]["embeddings"], 1.0
    models: dict[str, ResponseModel] = {}
    guide: Arrays = {}
    if testing or config.warm_start or config.simulator == "learned":
        names = [f"member{number}" for number in range(config.ensemble)]
        learned = folder.stage(
            "simulators",
            key("list_len", "reward_values", "ensemble", "simulator_steps"),
            lambda: fit_models(data, embeddings, [*names, "judge"]),
            reuse,
        )
        models["learned"] = LearnedModel([learned[name] for name in names], data)
        guide = learned[names[0]]
        models["judge"] = LearnedModel([learned["judge"]], data)
    if config.warm_start:
        settings = key("list_len", "weights_len", "gru_units", "gru_activation", "repeats")
        policy |= folder.stage("warm_start", settings, lambda: fit_warm_start(data, embeddings), reuse)
        values = np.array(config.reward_values, np.float32)
        reward_unit = float(values[data.positives(TRAIN).level].mean())
        facts = {
            "worths": values[1:] / reward_unit,
            "has_impressions": data.log.has_impressions,
            "has_sessions": data.log.has_sessions,
        }
        policy |= {"guide": guide, "log": {name: np.asarray(fact) for name, fact in facts.items()}}
    models |= {form: CosineModel(form, data.shown, data.lists(TRAIN), embeddings, config) for form in MOST_RECORDS}
    return Fitted(policy, models, guide, reward_unit)

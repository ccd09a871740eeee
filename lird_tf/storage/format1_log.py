"""What the kept log of a format 1 run does not store, by the rules that held when it was trained."""

from lird_tf.config import Config
from lird_tf.io.kind import Kind
from lird_tf.io.log import Events
from lird_tf.rewards import Rewards


def kind(events: Events, config: Config) -> Kind:
    if events.level.all():
        return Kind.POSITIVES
    return Kind.RATINGS if Rewards.parse(config.rewards).thresholds else Kind.IMPRESSIONS

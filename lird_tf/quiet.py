"""Keeps TensorFlow silent and off the GPUs, in a process that is ours alone. Call it before TensorFlow loads."""

import logging
import os


def quiet_tensorflow() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    # tf.compat.v1 warns of its own deprecated insides, which a user can do nothing about.
    logging.getLogger("tensorflow").addFilter(lambda record: record.levelno >= logging.ERROR)

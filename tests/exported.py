"""Asks an export in a process that has TensorFlow and cannot import lird_tf."""

import json
import subprocess
import sys

import numpy as np

PLAIN_TENSORFLOW = """
import functools, json, sys
sys.modules["lird_tf"] = None
import tensorflow as tf

load = functools.cache(tf.saved_model.load)
for folder, inputs in json.load(sys.stdin):
    signature = load(folder).signatures["among_available" if "available" in inputs else "serving_default"]
    try:
        result = {name: value.numpy().tolist() for name, value in signature(**{
            name: tf.constant(value) for name, value in inputs.items()
        }).items()}
        result["items"] = [[item.decode() for item in row if item] for row in result["items"]]
    except (tf.errors.InvalidArgumentError, TypeError) as error:
        result = {"error": str(error)}
    print(json.dumps(result))
"""


def serve(*requests):
    """A request is a folder and its inputs."""
    text = json.dumps([(str(folder), inputs) for folder, inputs in requests], default=np.ndarray.tolist)
    served = subprocess.run([sys.executable, "-c", PLAIN_TENSORFLOW], input=text, capture_output=True, text=True)
    assert served.returncode == 0, served.stderr
    return [json.loads(line) for line in served.stdout.splitlines()]

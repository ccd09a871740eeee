"""Tells whether TensorFlow still works in a forked process."""

import os
import threading
from functools import cache

import numpy as np

from lird_tf.errors import InputError
from lird_tf.nets.graph import Function, floats, new_session, tf

PATIENCE = 5  # Seconds for a product that takes a millisecond.


def check_threads() -> None:
    """A process has one pool of threads for the inside of ops, which the first use of TensorFlow sizes.

    Ours needs no threads. If other code came first, a child waits for ever on threads that only its parent has.
    """
    if not _multiplies(os.getpid()):
        raise InputError(
            "TensorFlow started threads for other work before this process was forked, and cannot run without them; "
            "load the Recommender, or do that work, after the fork (for gunicorn, drop --preload)"
        )


@cache
def _multiplies(pid: int) -> bool:
    square = Function(new_session(), "square", lambda matrix: tf.matmul(matrix, matrix), floats(0), inline=True)
    square.prepare()
    attempt = threading.Thread(target=square, args=[np.ones((256, 256))], daemon=True)
    attempt.start()
    attempt.join(PATIENCE)
    return not attempt.is_alive()

"""Tasks side by side, each in a process of its own, on this machine or on a Ray cluster."""

import contextlib
import logging
import multiprocessing
import os
import tempfile
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, TypeVar

from lird_tf.errors import InputError, first_line, printable
from lird_tf.options import Options

Task = TypeVar("Task")
_GO_ON = "the same command goes on from what is saved"


def run_all(work: Callable[[Task], Any], tasks: Sequence[Task], shared: Path, options: Options) -> list[Any]:
    """Calls `work` on each task. All processes must see the folder `shared`."""
    shared.mkdir(parents=True, exist_ok=True)
    if options.ray_address:
        return _on_ray(work, tasks, shared, options.ray_address)
    results = _here(work, tasks, options.jobs or os.cpu_count() or 1)
    for result in results:  # One task's bad setting does not keep the others from finishing.
        if isinstance(result, Exception):
            raise result
    return results


def _here(work: Callable[[Task], Any], tasks: Sequence[Task], most: int) -> list[Any]:
    """A Pool waits for ever for a worker that was killed, and a ProcessPoolExecutor cannot stop its workers."""
    context, waiting = multiprocessing.get_context("spawn"), list(enumerate(tasks))
    results: list[Any] = [None] * len(tasks)
    running: dict[Any, tuple[int, Any]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < most:
                (index, task), (reader, writer) = waiting.pop(0), context.Pipe(duplex=False)
                with writer:
                    worker = context.Process(target=_send_result, args=(work, task, writer), daemon=True)
                    worker.start()
                    running[reader] = index, worker
            ready: Any = wait(running)[0]
            index, worker = running.pop(ready)
            try:
                results[index] = ready.recv()
            except (EOFError, OSError):
                worker.join()
                raise InputError(
                    f"the worker of run {index + 1} of {len(tasks)} died with exit code {worker.exitcode}; "
                    f"if memory ran out, lower --jobs; {_GO_ON}"
                ) from None
            worker.join()
    finally:
        for _, worker in running.values():
            worker.terminate()
        for _, worker in running.values():
            worker.join()
    return results


def _send_result(work: Callable[[Task], Any], task: Task, writer: Connection) -> None:
    with contextlib.suppress(KeyboardInterrupt):
        try:
            result = work(task)
        except (InputError, OSError) as error:
            result = error
        writer.send(result)


def _on_ray(work: Callable[[Task], Any], tasks: Sequence[Task], shared: Path, address: str) -> list[Any]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InputError("--ray_address needs Ray: pip install 'lird_tf[ray]'") from None
    try:
        ray.init(address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"cannot reach Ray at {address}: {first_line(error)}") from None
    except RuntimeError as error:  # Ray names both versions, over several lines.
        raise InputError(
            f"cannot join Ray at {address}: {printable(' '.join(str(error).split())[:400])}; "
            "install the cluster's versions of Ray and Python here"
        ) from None
    try:
        with tempfile.NamedTemporaryFile(dir=shared.resolve(), prefix=".shared-") as marker:
            remote: Any = ray.remote(max_calls=1)(_if_shared)
            return ray.get([remote.remote(marker.name, work, task) for task in tasks])
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, InputError) else error) from None
    except ray.exceptions.RayError as error:
        raise InputError(f"Ray lost a run: {first_line(error)}; {_GO_ON}") from None
    finally:
        ray.shutdown()


def _if_shared(marker: str, work: Callable[[Task], Any], task: Task) -> Any:
    if not os.path.exists(marker):
        raise InputError(f"a Ray node cannot see {Path(marker).parent}; put --run_dir and --log on a shared disk")
    return work(task)

"""Spreads pieces over a Ray cluster, with Ray Data. Every node must see the dataset's files at the same paths."""

import logging
import os
import pickle
import sys
import tempfile
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import lru_cache, partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any
from unittest.mock import patch

from vlm_inspector.auditing.local import POLL_SECONDS, cores
from vlm_inspector.auditing.tally import Job, Piece, Tally
from vlm_inspector.auditing.worker import Worker
from vlm_inspector.errors import InspectorError, how_to_install

WAVE_BYTES = 128 << 20  # of pieces that are handed to Ray at once
WAVE_PIECES = 4096
PIECES_IN_A_TASK = 4


@contextmanager
def quiet_ray() -> Iterator[None]:
    """The environment for starting Ray so that it listens on loopback and contacts nobody.

    Even with usage statistics off, a head asks cloud metadata addresses unless its home has a bootstrap config.
    """
    with tempfile.TemporaryDirectory(prefix="vlm-inspector-ray-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        environment = {
            "HOME": home,
            "XDG_CACHE_HOME": cache,  # where workers find what was downloaded from the Hub
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with patch.dict(os.environ, environment):
            yield


def tally_on_ray(job: Job, pieces: Iterator[Piece], address: str, cpus: int | None) -> Generator[list[Tally] | None]:
    """Each piece's tallies in order. None, now and then, lets the caller stop while it waits."""
    with _connected(address, cpus):
        while wave := _next_wave(pieces):
            arrived: SimpleQueue[tuple[int, bytes] | Exception] = SimpleQueue()
            abandoned = threading.Event()
            reader = threading.Thread(target=_run_wave, args=(job, wave, arrived, abandoned), daemon=True)
            reader.start()
            try:
                yield from _in_order(arrived, len(wave))
                reader.join()
            finally:
                abandoned.set()


@contextmanager
def _connected(address: str, cpus: int | None) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray's messages are no result
        if address == "local":
            stack.enter_context(quiet_ray())
        else:
            stack.enter_context(patch.dict(os.environ, {"RAY_USAGE_STATS_ENABLED": "0"}))
        try:
            import ray
        except ImportError:
            raise InspectorError(f"--ray needs Ray. {how_to_install('ray')}") from None
        if not ray.is_initialized():
            own: dict[str, Any] = (
                {"num_cpus": cpus or cores(), "include_dashboard": False} if address == "local" else {}
            )
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **own)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise InspectorError(f"Ray cannot be reached at {address}: {error}") from None
            stack.callback(ray.shutdown)
        yield


def _next_wave(pieces: Iterator[Piece]) -> list[dict[str, Any]]:
    wave: list[dict[str, Any]] = []
    size = 0
    for piece in pieces:
        wave.append({"number": len(wave), "piece": pickle.dumps(piece)})
        size += len(wave[-1]["piece"])
        if size > WAVE_BYTES or len(wave) == WAVE_PIECES:
            break
    return wave


def _run_wave(
    job: Job,
    wave: list[dict[str, Any]],
    arrived: SimpleQueue[tuple[int, bytes] | Exception],
    abandoned: threading.Event,
) -> None:
    try:
        import ray.data

        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        blocks = ray.data.from_items(wave, override_num_blocks=-(-len(wave) // PIECES_IN_A_TASK))
        for row in blocks.map(partial(_tally_piece, job=pickle.dumps(job)), num_cpus=1).iter_rows():
            if abandoned.is_set():
                return
            arrived.put((row["number"], row["tallies"]))
    except Exception as error:
        arrived.put(InspectorError(f"The job failed on Ray: {str(error).strip().splitlines()[-1:]}"))


def _in_order(arrived: SimpleQueue[tuple[int, bytes] | Exception], count: int) -> Iterator[list[Tally] | None]:
    early: dict[int, bytes] = {}
    for number in range(count):
        while number not in early:
            yield None
            with suppress(Empty):
                result = arrived.get(timeout=POLL_SECONDS)
                if isinstance(result, Exception):
                    raise result
                early[result[0]] = result[1]
        tallies = pickle.loads(early.pop(number))
        if isinstance(tallies, InspectorError):
            raise tallies
        yield tallies


def _tally_piece(row: dict[str, Any], job: bytes) -> dict[str, Any]:
    try:
        tallies: list[Tally] | InspectorError = _worker(job).run(pickle.loads(row["piece"]))
    except InspectorError as error:
        tallies = error
    return {"number": row["number"], "tallies": pickle.dumps(tallies)}


@lru_cache(maxsize=1)
def _worker(job: bytes) -> Worker:
    """Ray would retry forever a row that crashes its own process. This one ends when Ray's does."""
    return Worker(pickle.loads(job), may_fork=False)

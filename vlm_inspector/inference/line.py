"""Requests wait in line for one thread. Each has its own queue, so none can see another's tokens, and a reader that
goes away holds nothing up."""

import gc
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Event
from typing import Any

from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.catalog import on_zero_gpu
from vlm_inspector.inference.engine import Engine
from vlm_inspector.media.isolation import give_way

OUT_OF_MEMORY = "The model ran out of memory. Try fewer tiles or frames, a shorter text, or a smaller model."
ZERO_GPU_SECONDS = 60
_END = object()


class Line:
    def __init__(self, engine: Engine) -> None:
        self._thread = ThreadPoolExecutor(1, "model")
        self._engine = engine
        self._closed = Event()
        self._serve = _server(engine)

    def run(self, method: str, *arguments: object, stop: Event | None = None) -> Generator[Any, None, None]:
        """What a method of the engine yields. Closing this, or setting `stop`, ends the work after its current step."""
        results: SimpleQueue[Any] = SimpleQueue()
        left = Event()
        signals = [left, self._closed, *filter(None, [stop])]

        def work() -> None:
            with closing(self._serve(method, *arguments)) as items:
                while not any(signal.is_set() for signal in signals) and (item := next(items, _END)) is not _END:
                    results.put(item)

        done = self._thread.submit(copy_context().run, work)  # ZeroGPU finds the visitor's quota in the context
        done.add_done_callback(lambda _: results.put(_END))
        try:
            while not (stop and stop.is_set()):
                try:
                    item = results.get(timeout=0.1)
                except Empty:
                    continue
                if item is _END:
                    return done.result()
                if isinstance(item, InspectorError):
                    raise item
                yield item
        finally:
            left.set()

    def give_way(self) -> None:
        self._thread.submit(give_way)

    def close(self) -> None:
        self._closed.set()
        self._thread.shutdown()
        self._engine.release()


def _server(engine: Engine) -> Callable[..., Generator[Any, None, None]]:
    def serve(method: str, *arguments: object) -> Generator[Any, None, None]:
        """Errors are yielded, since ZeroGPU drops the message of one that is raised."""
        try:
            yield from getattr(engine, method)(*arguments)
        except InspectorError as error:
            yield InspectorError(str(error))
            return
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
        else:
            return
        engine.release()  # only here has the traceback let go of its tensors
        free_memory()
        yield InspectorError(OUT_OF_MEMORY)

    if on_zero_gpu():
        import spaces

        return spaces.GPU(duration=ZERO_GPU_SECONDS)(serve)  # type: ignore[no-any-return]
    return serve


def is_out_of_memory(error: BaseException) -> bool:
    signs = ("out of memory", "can't allocate memory", "ALLOC_FAILED")  # CUDA and Apple; the CPU; cuBLAS
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def free_memory() -> None:
    gc.collect()
    torch = sys.modules["torch"]
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    elif torch.backends.mps.is_available():
        torch.mps.empty_cache()

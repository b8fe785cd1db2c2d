"""A forked process that fetches rows and collates them."""

import fcntl
import gc
import logging
import os
import random
import signal
import stat
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import count
from typing import Any

import numpy as np

from .feeds import Feed
from .plain import plain
from .swaps import Watch

Result = dict[str, Any]
FETCHED = "fetched"  # sent between a stream's row and its batch, which tells what a crash or a hang came from
_MEDIA_KEYS = ("image", "images", "video", "videos")
_MESSAGE_CHARACTERS = 600
_INSTALLED = (os.path.dirname(os.__file__), os.path.dirname(np.__path__[0]), "<")


def map_results(feed: Feed, groups: Sequence[Sequence[int]]) -> Iterator[Result]:
    watch = Watch(feed.dataset)
    for group in groups:
        _seed(group[0])
        result: Result = {}
        try:
            items = [_fetch(feed.dataset, index, watch, result) for index in group]
        except (Exception, SystemExit) as error:
            yield {"error": described(error)}
        else:
            yield result if result.get("swapped") else result | _collated(feed, items)


def stream_results(feed: Feed, start: int) -> Iterator[Result | str]:
    """Each row from `start` on. An error is the end of a generator, but not of every iterator."""
    watch, rows = Watch(feed.dataset), _stream(feed.dataset)
    for index in count():
        try:
            with watch.tracing():
                item = next(rows)
        except StopIteration:
            return
        except (Exception, SystemExit) as error:
            if index >= start:
                yield {"error": described(error), "in_stream": True}
            continue
        if index >= start:
            yield FETCHED
            passed_over = {"hidden": described(watch.error)} if isinstance(watch.error, OSError) else {}
            yield passed_over | _collated(feed, [item])


def stream_batches(feed: Feed, groups: Sequence[Sequence[int]]) -> Iterator[Result]:
    wanted = {index for group in groups for index in group}
    rows, items = _stream(feed.dataset), {}
    for index in range(max(wanted) + 1):
        with suppress(Exception):  # it was reported
            item = next(rows)
            if index in wanted:
                items[index] = item
    for group in groups:
        # Collators change their rows in place.
        yield _collated(feed, [deepcopy(items[index]) for index in group if index in items])


def described(error: BaseException | None) -> dict[str, Any]:
    assert error
    text = " ".join("".join(traceback.format_exception_only(error)).split())
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    frames = [frame for frame in frames if not frame.filename.startswith(_INSTALLED)] or frames  # the user's line
    return {
        "text": text if len(text) <= _MESSAGE_CHARACTERS else f"{text[:_MESSAGE_CHARACTERS]}…",
        "kinds": [base.__name__ for base in type(error).__mro__],
        "where": f"{os.path.basename(frames[-1].filename)}:{frames[-1].lineno}" if frames else "",
    }


def _stream(dataset: Iterable[Any]) -> Iterator[Any]:
    _seed(0)
    return iter(dataset)


def _fetch(dataset: Any, index: int, watch: Watch, result: Result) -> Any:
    with watch.tracing():
        item = dataset[index]
    error, is_swapped = watch.error, watch.is_swapped
    if error and not is_swapped:
        is_swapped = watch.reads_another_row(dataset, index)
    if is_swapped:
        result |= {"swapped": True, "error": error and described(error)}
    elif isinstance(error, OSError) and watch.error:  # it came both times, so it was no hiccup and no cold cache
        result["hidden"] = described(error)
    return item


def _collated(feed: Feed, items: list[Any]) -> Result:
    result: Result = {}
    if items and isinstance(item := items[0], Mapping):
        result["id"] = item.get("id") if type(item.get("id")) in (int, str) else None
        result["media"] = [key for key in _MEDIA_KEYS if _holds_something(item.get(key))]
    try:
        batch = feed.collate(items)
    except (Exception, SystemExit) as error:
        return result | {"error": described(error)}
    return result | plain(batch)._asdict()


def _holds_something(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_something, value))
    return bool(value) if isinstance(value, str | bytes | dict) else hasattr(value, "getbands")


def _seed(number: int) -> None:
    """A row then gives the same result in whichever process."""
    random.seed(number)
    np.random.seed(number)
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(number)


def settle_in() -> None:
    """Makes a fork safe to work in, and parts it from its parent."""
    gc.freeze()  # the parent's garbage may hold CUDA memory, which a fork cannot free
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _own_open_files()
    sys.stdout = sys.stderr = nowhere = open(os.devnull, "w")  # noqa: SIM115
    for stream in (1, 2):
        os.dup2(nowhere.fileno(), stream)
    logging.disable()
    warnings.simplefilter("ignore")
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
        if not getattr(torch.Tensor.to, "stays_on_cpu", False):
            _stay_on_cpu(torch)


def _own_open_files() -> None:
    """A fork shares its place in each open file, so a dataset that seeks would move its parent's and its siblings'."""
    for name in os.listdir("/proc/self/fd") if sys.platform == "linux" else ():
        with suppress(OSError):
            shared = int(name)
            is_read = fcntl.fcntl(shared, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
            if is_read and stat.S_ISREG(os.fstat(shared).st_mode):
                with open(f"/proc/self/fd/{name}", "rb", buffering=0) as own:
                    own.seek(os.lseek(shared, 0, os.SEEK_CUR))
                    os.dup2(own.fileno(), shared)


def _stay_on_cpu(torch: Any) -> None:
    """Many collators move their batch to the GPU, which a fork cannot use."""
    move: Callable[..., Any] = torch.Tensor.to

    def on_cpu(argument: object) -> object:
        return "cpu" if isinstance(argument, str | torch.device) or type(argument) is int else argument

    def to(tensor: Any, *arguments: object, **named: object) -> Any:
        named |= {"device": "cpu"} if "device" in named else {}
        return move(tensor, *map(on_cpu, arguments), **named)

    vars(to)["stays_on_cpu"] = True
    torch.Tensor.to = to
    torch.Tensor.cuda = torch.Tensor.pin_memory = lambda tensor, *_, **__: tensor

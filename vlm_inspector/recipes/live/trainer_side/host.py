"""Imports the trainer once, forks for each config, and forks that for each client.

Importing takes many seconds and loading a tokenizer a few, but a process that crashes is replaced in a moment.
"""

from __future__ import annotations

import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection, Listener, Pipe
from typing import Any

from .driver import Driver, Values, message_of
from .guards import Fence, Forbidden, untrusted

_PROCESSOR_SETTINGS = (
    *("merge_size", "patch_size", "spatial_merge_size", "temporal_patch_size", "image_seq_len", "image_seq_length"),
    *("num_image_tokens", "num_additional_image_tokens", "vision_feature_select_strategy", "vision_aspect_ratio"),
    *("image_grid_pinpoints", "size", "crop_size", "do_center_crop", "do_pad"),
)


def main() -> None:
    client, kind = Connection(int(sys.argv[-1])), sys.argv[-2]
    del sys.argv[1:]
    inherited = list(os.environ)
    driver = import_module(f".{kind}", __package__).DRIVER
    try:
        driver.preload()
    except Exception as error:
        client.recv()
        where = traceback.extract_tb(error.__traceback__)[-1].filename
        client.send({"failure": f"it cannot be imported. {_failure(error)['failure']} (in {where})"})
        return
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with suppress(EOFError):
        while True:
            launch = client.recv()
            ours, theirs = Pipe()
            pid = _fork(partial(_open, driver, launch, inherited, theirs), client, ours)
            theirs.close()
            with ours:
                client.send({"pid": pid, **ours.recv()})


def _fork(work: Callable[[], None], *unused: Any) -> int:
    if pid := os.fork():
        return pid
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for connection in unused:
            connection.close()
        work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _open(kind: Callable[[Values, str], Driver], launch: Values, inherited: list[str], report: Any) -> None:
    from .session import Session

    try:
        os.chdir(launch["folder"])
        for name in inherited:  # those of the config that this process was started for
            os.environ.pop(name, None)
        os.environ.update(launch["environment"])
        guard = _guard(launch)
        driver = kind(launch["values"], launch["scratch"])
        session = Session(driver, guard)
        listener = Listener(launch["address"], "AF_UNIX", backlog=128)
        settings = {name: _simple(driver.setting(name)) for name in launch["asked"]}
        report.send({**driver.describe(), "settings": settings, "processor": _processor_settings(driver.processor)})
    except (Exception, Forbidden, SystemExit) as error:
        report.send(_failure(error))
        return
    for stream in (1, 2):  # a warning for each row would fill the log
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        with listener.accept() as client:
            _fork(partial(_serve, session.answer, client))


def _guard(launch: Values) -> Fence:
    values, trusts = launch["values"], launch["trusts"]
    for key in ("external_plugins", "custom_register_path"):
        if values.get(key) and not trusts:
            raise Forbidden(untrusted(f"the files of {key}"))
    checkpoint = values.get("model_name_or_path") or values.get("model")
    return Fence(trusts, [os.environ["HF_MODULES_CACHE"], str(checkpoint)])


def _serve(answer: Callable[[Values], Any], client: Any) -> None:
    with suppress(EOFError, ConnectionError):
        while True:
            request = client.recv()
            signal.alarm(request.pop("seconds"))  # ends a process that hangs, even if its client is gone
            reply = answer(request)
            signal.alarm(0)
            client.send(reply)


def _failure(error: BaseException) -> Values:
    if isinstance(error, Forbidden):
        return {"failure": str(error)}
    cause = error.__cause__ or error.__context__ if isinstance(error, SystemExit) else error.__cause__
    shown = [each for each in (error, cause) if each and not (cause and isinstance(each, SystemExit))]
    return {"failure": " The cause is ".join(map(message_of, shown))}


def _processor_settings(processor: Any) -> Values:
    images = getattr(processor, "image_processor", None)
    bases = [base for base in type(processor).__mro__ if base.__module__.startswith("transformers.models.")]
    found = {"processor_class": (bases or [type(processor)])[0].__name__, "image_processor_type": type(images).__name__}
    for owner in (images, processor):
        found.update({name: value for name in _PROCESSOR_SETTINGS if (value := _simple(getattr(owner, name, None)))})
    return found


def _simple(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_simple, value))
    if isinstance(value, str):
        return str(getattr(value, "value", value))
    if hasattr(value, "get"):
        return {"height": value.get("height")}
    return value if isinstance(value, (int, float)) else None

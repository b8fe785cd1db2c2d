"""Python runs this as it starts, once this folder is on PYTHONPATH. It stops a script where it would begin to train.

It imports nothing but the standard library until then, and so changes nothing in how the script's libraries load.
"""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any, NoReturn

ADDRESS = os.environ.get("VLM_INSPECTOR_PREFLIGHT", "")
HERE = os.path.dirname(os.path.abspath(__file__))
DRIVER = "_vlm_inspector_driver"


def hand_over(trainer: Any) -> NoReturn:
    """Answers the inspector until it leaves. It talks to the first process of a launch, and the others only wait."""
    from multiprocessing.connection import Client

    try:
        sys.stdout.flush()
        with suppress(OSError, EOFError), Client(ADDRESS, "AF_UNIX") as inspector:
            inspector.send(trainer is not None)
            host = load_host(trainer)
            try:
                while True:
                    inspector.send(host.answer(inspector.recv()))
            finally:
                host.stop()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)  # the script must not go on to save its model


def load_host(trainer: Any) -> Any:
    spec = spec_from_file_location(DRIVER, os.path.join(os.path.dirname(HERE), "driver", "__init__.py"))
    assert spec
    sys.modules[DRIVER] = module_from_spec(spec)
    return import_module(f"{DRIVER}.host").Host(trainer)


def catch_trainers(module: Any) -> None:
    """On the instance, since a subclass may have a loop of its own."""
    build = module.Trainer.__init__

    @wraps(build)
    def built(trainer: Any, *arguments: Any, **named: Any) -> None:
        build(trainer, *arguments, **named)
        trainer.train = trainer.evaluate = lambda *_, **__: hand_over(trainer)

    module.Trainer.__init__ = built


def catch_other_loops(module: Any) -> None:
    module.register_optimizer_step_pre_hook(lambda *_: hand_over(None))


class AfterImport:
    """Calls a function with each of these modules, once it has loaded."""

    def __init__(self, waiting: Mapping[str, Callable[[Any], None]]) -> None:
        self._waiting = waiting

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = PathFinder.find_spec(name, path) if name in self._waiting else None
        if spec:
            run = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                run(module)
                self._waiting[name](module)

            spec.loader.exec_module = exec_module
        return spec


def run_the_hidden_one() -> None:
    """The environment may have a sitecustomize of its own."""
    spec = PathFinder.find_spec(__name__, [folder for folder in sys.path if os.path.abspath(folder) != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if ADDRESS:
    waiting = {"transformers.trainer": catch_trainers, "torch.optim.optimizer": catch_other_loops}
    sys.meta_path.insert(0, AfterImport(waiting))
    run_the_hidden_one()

"""Starting a trainer's process, and opening a config in it."""

import os
import re
import shutil
import signal
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.processes import Child, ChildEnded
from vlm_inspector.recipes.live.interpreter import Interpreter
from vlm_inspector.recipes.live.trainers import TRAINERS
from vlm_inspector.sample import MediaKind

START_SECONDS = 900  # importing from a network drive, and then downloading a tokenizer

_START = (
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; import trainer_side; del sys.path[0]; "
    "from trainer_side.host import main; main()"
)
_QUIET = {
    **dict.fromkeys(("HF_HUB_DISABLE_TELEMETRY", "HF_HUB_DISABLE_PROGRESS_BARS", "PYTHONDONTWRITEBYTECODE"), "1"),
    **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1"),
    **dict.fromkeys(("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES"), ""),
    "WANDB_MODE": "disabled",
    "TOKENIZERS_PARALLELISM": "false",
    "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",
    "LLAMAFACTORY_VERBOSITY": "INFO",  # it says why it drops a row only in its log
}
_CACHES = ("HF_MODULES_CACHE", "HF_DATASETS_CACHE", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "NUMBA_CACHE_DIR")
_is_of_cluster = re.compile(
    r"(LOCAL_|NODE_|GROUP_)?(RANK|WORLD_SIZE)|MASTER_(ADDR|PORT)|NPROC_PER_NODE|NNODES|FORCE_TORCHRUN"
    r"|USE_(MCA|RAY|KT|V1)|ACCELERATE_\w+|RAY_SWIFT_ARGS|(PMI|OMPI|MV2)_\w+"
).fullmatch
_chooses_code = re.compile(r"PATH|PYTHON\w*|LD_\w+|DYLD_\w+|BASH_ENV|ENV|TMPDIR").fullmatch
_is_read_at_import = re.compile(
    r"PYTHON\w*|\w+_PLACEHOLDER|HF_\w+|MODELSCOPE_\w+|DISABLE_VERSION_CHECK|MODEL_SEQ_LEN"
).fullmatch


class Launch(Struct, frozen=True):
    """A config, and where to run it."""

    trainer: str
    interpreter: Interpreter
    values: dict[str, Any]
    environment: dict[str, str]  # what its script exports
    folder: str  # the working folder
    trusts: bool  # the checkpoint's code and the config's plugins may run
    asked: tuple[str, ...]  # the settings whose values to report

    @property
    def title(self) -> str:
        return f"{TRAINERS[self.trainer].title} {self.interpreter.version}"


class Description(Struct, frozen=True):
    """What the trainer says of a config once it is set up."""

    task: str  # "sft" for supervised fine-tuning
    template: str
    settings: dict[str, Any]  # the values in force
    choices: dict[str, list[str]]
    media_folders: list[str]
    placeholders: dict[int, MediaKind]
    processor: dict[str, Any]


class Opened(Struct, frozen=True):
    """A config that a trainer holds ready. Any process of this machine may connect to it."""

    launch: Launch
    address: str
    description: Description


class _Host:
    """A process that has imported the trainer."""

    def __init__(self, launch: Launch, environment: dict[str, str]) -> None:
        self.folder = tempfile.mkdtemp(prefix="vlm-inspector-")  # only this user can reach the sockets in it
        weakref.finalize(self, _remove, os.getpid(), self.folder)
        self.caches = {name: os.path.join(self.folder, name.lower()) for name in _CACHES}
        command = [launch.interpreter.python, "-c", _START, str(Path(__file__).parent), TRAINERS[launch.trainer].driver]
        self.child = Child(command, environment | self.caches, Path(self.folder))


_idle: dict[object, _Host] = {}


class Opening:
    """The trainer starts at once, in the background. The config stays open as long as this object lives."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        exported = {
            name: value
            for name, value in launch.environment.items()
            if not (_is_of_cluster(name) or _chooses_code(name))
        }
        environment = {name: value for name, value in os.environ.items() if not _is_of_cluster(name)}
        environment = {name: value for name, value in (environment | exported).items() if name not in _CACHES} | _QUIET
        early = frozenset(each for each in environment.items() if _is_read_at_import(each[0]))
        self._key = os.getpid(), launch.trainer, launch.interpreter.python, early
        host = _idle.pop(self._key, None)
        self._host = host if host and host.child.is_alive else _Host(launch, environment)
        scratch = tempfile.mkdtemp(dir=self._host.folder)
        self._address = os.path.join(scratch, "socket")
        self._opened: Opened | None = None
        request = {name: getattr(launch, name) for name in ("values", "folder", "trusts", "asked")}
        environment |= self._host.caches
        self._host.child.send(request | {"environment": environment, "scratch": scratch, "address": self._address})

    def wait(self) -> Opened:
        """Raises InspectorError with the cause if the trainer does not start."""
        if self._opened is None:
            reply = self._reply()
            if "failure" in reply:
                raise self._failure(reply["failure"])
            weakref.finalize(self, _end, os.getpid(), reply.pop("pid"), self._host)
            self._opened = Opened(self.launch, self._address, Description(**reply))
        return self._opened

    def _reply(self) -> dict[str, Any]:
        try:
            reply: dict[str, Any] = self._host.child.receive(START_SECONDS)
        except ChildEnded as ended:
            last = " ".join(ended.log.strip().splitlines()[-3:])[-600:]
            how = f"it was silent for {START_SECONDS // 60} minutes" if ended.hung else "its process ended"
            raise self._failure(f"{how}. Its last words: {last}" if last else how) from None
        if "pid" in reply:
            for key in [key for key in _idle if key != self._key][: -len(TRAINERS)]:  # each holds most of a gigabyte
                del _idle[key]
            _idle[self._key] = self._host
        return reply

    def _failure(self, cause: str) -> InspectorError:
        return InspectorError(
            f"{self.launch.title} did not start in {self.launch.interpreter.python}: {cause.rstrip('.')}."
        )


def _remove(owner: int, folder: str) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _end(owner: int, pid: int, host: _Host) -> None:
    """Holding `host` keeps it alive until now."""
    with suppress(OSError):
        if os.getpid() == owner and os.getpgid(pid) == host.child.group:
            os.kill(pid, signal.SIGKILL)

"""The worker process, from its start to its end."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator
from contextlib import suppress
from importlib.util import find_spec
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from vlm_inspector.errors import InspectorError, how_to_install

PYTHON_VARIABLE = "VLM_INSPECTOR_SGLANG_PYTHON"
LONGEST_SILENCE = 1800  # seconds; a first start on a GPU builds kernels


def interpreter() -> str:
    if named := os.environ.get(PYTHON_VARIABLE):
        if not (found := shutil.which(named)):
            raise InspectorError(f"{PYTHON_VARIABLE} names {named}, which is not a program.")
        return os.path.abspath(found)
    if find_spec("sglang") is None:
        raise InspectorError(
            f"The sglang engine needs SGLang, here or in the interpreter that {PYTHON_VARIABLE} names. "
            + how_to_install("sglang")
        )
    return sys.executable


class Worker:
    def __init__(self, fill: Callable[[Path], None], settings: dict[str, Any]) -> None:
        python = interpreter()
        self.folder = Path(tempfile.mkdtemp(prefix="vlm-inspector-sglang-"))
        fill(self.folder)
        self._connection, theirs = Pipe()
        with theirs, (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [python, str(self.folder / "worker.py"), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | _environment(self.folder, settings["device"]),
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # so that its own children can be ended with it
            )
        self.stop = weakref.finalize(self, _end, self.process, self.folder)
        try:
            self._send(settings | {"model_path": str(self.folder)})
            self._receive()
        except BaseException:
            self.stop()
            raise

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def ask(self, method: str, request: dict[str, Any]) -> Generator[Any, None, None]:
        self._send((method, request))
        kind = "item"
        try:
            while kind != "end":
                kind, value = self._receive()
                if kind == "error":
                    raise InspectorError(f"SGLang refused the request: {value}")
                if kind == "item":
                    yield value
        finally:
            if kind != "end" and self.is_alive:  # what is left must not reach the next request
                self._send(("cancel", None))
                while self._receive()[0] != "end":
                    pass

    def _send(self, message: object) -> None:
        with suppress(OSError):  # the next read says why
            self._connection.send(message)

    def _receive(self) -> tuple[str, Any]:
        with suppress(EOFError, OSError):
            if self._connection.poll(LONGEST_SILENCE):
                return self._connection.recv()  # type: ignore[no-any-return]
        log = self.folder / "log"
        lines = log.read_text(errors="replace").splitlines() if log.exists() else []
        errors = [line.strip() for line in lines if "Error: " in line and "Ignore import error" not in line]
        self.stop()
        reason = f" Its last error: {errors[-1][:400]}" if errors else ""
        raise InspectorError(f"SGLang's worker stopped. The next request starts a new one.{reason}")


def _environment(folder: Path, device: str) -> dict[str, str]:
    variables = {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")])),
        "SGLANG_EXTERNAL_MODEL_PACKAGE": "nvila_models",
        "HF_MODULES_CACHE": str(folder / "modules"),
        "HF_HUB_OFFLINE": "1",
        # Without these four, it listens on every interface.
        "SGLANG_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        "NCCL_SOCKET_IFNAME": "lo",
        "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": f"file://{folder / 'rendezvous'}",
    }
    return variables | ({"SGLANG_USE_CPU_ENGINE": "1", "TORCHDYNAMO_DISABLE": "1"} if device == "cpu" else {})


def _end(process: "subprocess.Popen[bytes]", folder: Path) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    shutil.rmtree(folder, ignore_errors=True)

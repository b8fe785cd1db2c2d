"""The worker process, from its start to its end."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Callable, Generator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from vlm_inspector.errors import InspectorError, how_to_install
from vlm_inspector.processes import Child, ChildEnded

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


class EngineProcess:
    def __init__(self, fill: Callable[[Path], None], settings: dict[str, Any]) -> None:
        python = interpreter()
        self.folder = Path(tempfile.mkdtemp(prefix="vlm-inspector-sglang-"))
        fill(self.folder)
        environment = os.environ | _environment(self.folder, settings["device"])
        self.process = Child([python, str(self.folder / "worker.py")], environment)
        self.stop = weakref.finalize(self, _end, self.process, self.folder)
        self.process.send(settings | {"model_path": str(self.folder)})
        self._receive()

    def ask(self, method: str, request: dict[str, Any]) -> Generator[Any, None, None]:
        self.process.send((method, request))
        kind = "item"
        try:
            while kind != "end":
                kind, value = self._receive()
                if kind == "error":
                    raise InspectorError(f"SGLang refused the request: {value}")
                if kind == "item":
                    yield value
        finally:
            if kind != "end" and self.process.is_alive:  # what is left must not reach the next request
                self.process.send(("cancel", None))
                while self._receive()[0] != "end":
                    pass

    def _receive(self) -> tuple[str, Any]:
        try:
            return self.process.receive(LONGEST_SILENCE)  # type: ignore[no-any-return]
        except ChildEnded as ended:
            self.stop()
            lines = map(str.strip, ended.log.splitlines())
            errors = [line for line in lines if "Error: " in line and "Ignore import error" not in line]
            reason = f" Its last error: {errors[-1][:400]}" if errors else ""
            raise InspectorError(f"SGLang's worker stopped. The next request starts a new one.{reason}") from None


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


def _end(process: Child, folder: Path) -> None:
    process.end()
    shutil.rmtree(folder, ignore_errors=True)

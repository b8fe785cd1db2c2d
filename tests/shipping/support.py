"""New environments, and a machine with no network."""

import ctypes
import multiprocessing
import os
import signal
import socket
import subprocess
import time
import tomllib
from contextlib import contextmanager
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
PORT, UID = 7860, 1000
URL = f"http://127.0.0.1:{PORT}"
NEW_MOUNTS, NEW_NETWORK = 0x20000, 0x40000000  # flags of unshare(2)


def front_matter():
    text = (ROOT / "README.md").read_text("utf-8")
    assert text.startswith("---\n"), "A Space's settings must open README.md"
    return yaml.safe_load(text.split("---\n")[1])


def run(*command, **options):
    return subprocess.run(command, check=True, **options)


def new_environment(folder, version):
    """Gives its `bin`. The Python is conda-forge's, in a place that any user can read."""
    if not folder.exists():
        run("micromamba", "create", "-q", "-y", "-p", folder / "python", "-c", "conda-forge", f"python={version}")
        run(folder / "python" / "bin" / "python", "-m", "venv", folder / "venv")
    return folder / "venv" / "bin"


def pip_install(programs, *arguments):
    run(programs / "pip", "install", "-q", "--no-compile", *arguments)


def as_user(home, **variables):
    """Arguments of Popen for a user who is not root, and has none of this process's variables."""
    home.mkdir(parents=True, exist_ok=True)
    os.chown(home, UID, UID)
    variables = {"PATH": os.defpath, "HOME": str(home), "USER": "user", "TMPDIR": str(home), **variables}
    return {"user": UID, "group": UID, "extra_groups": [], "cwd": home, "env": variables}


def isolated(function, *arguments, network=False):
    """Call it in a process whose mounts are its own, and whose network is only a loopback of its own."""

    def call():
        assert ctypes.CDLL(None).unshare(NEW_MOUNTS | (0 if network else NEW_NETWORK)) == 0
        run("mount", "--make-rprivate", "/")
        if not network:
            run("ip", "link", "set", "lo", "up")
        function(*arguments)

    process = multiprocessing.get_context("fork").Process(target=call)
    process.start()
    process.join()
    assert process.exitcode == 0, f"{function.__name__} failed"


@contextmanager
def serving(command, stop=signal.SIGINT, **options):
    """The app runs inside this block, and then must end on `stop` within the 10 s that Docker allows."""
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL), **options) as app:
        try:
            deadline = time.monotonic() + 300
            while not is_listening():
                assert app.poll() is None and time.monotonic() < deadline, "The app did not start"
                time.sleep(0.5)
            yield
            app.send_signal(stop)
            app.wait(10)
        finally:
            app.kill()


def is_listening():
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", PORT)) == 0


def only(folder, kept):
    """For copytree: of the names at the top of `folder`, ignores all but these."""
    return lambda at, names: set(names) - set(kept) if Path(at) == folder else ()

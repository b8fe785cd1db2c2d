"""A real LLaMA-Factory at little cost: `.venv-live` borrows torch and the like from the tests' own environment."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

FOLDER = Path(__file__).parents[2] / ".venv-live"
# Without its own requirements, which would bring a second Gradio, and servers that encoding never imports.
ALONE = ("llamafactory==0.9.5", "torchaudio")
NEEDED = ("transformers==5.6.0", "datasets==4.0.0", "accelerate==1.11.0", "peft==0.18.1", "trl==0.24.0", "omegaconf")
# The older transformers fails at import beside a newer `kernels`, which it does not need.
BORROWED = f"{sysconfig.get_path('purelib')}\nimport sys; sys.modules['kernels'] = None\n"


def trainer_python():
    python, stamp = FOLDER / "bin" / "python", FOLDER / "installed.json"
    wanted = [*ALONE, *NEEDED, BORROWED]
    if not stamp.exists() or json.loads(stamp.read_text()) != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", FOLDER], check=True)
        (next(FOLDER.glob("lib/*/site-packages")) / "borrowed.pth").write_text(BORROWED)
        install = [python, "-m", "pip", "install", "-q", "--no-warn-conflicts"]
        subprocess.run([*install, "--no-deps", *ALONE], check=True)
        subprocess.run([*install, *NEEDED], check=True)
        stamp.write_text(json.dumps(wanted))
    return python

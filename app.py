"""Starts the app on a Hugging Face Space, where Gradio's own variables give the address."""

import os
import sys

from vlm_inspector import cli
from vlm_inspector.inference import on_zero_gpu

if __name__ == "__main__":
    if on_zero_gpu():
        import spaces

        # ZeroGPU stops an app that has no GPU function, and the other tabs must outlast a model that fails to load.
        spaces.GPU(lambda: None)
    sys.argv[1:1] = ["app", "--host", os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1"), "--no-browser"]
    cli.main()

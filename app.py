"""Starts the app on a Hugging Face Space, where Gradio's own variables give the address."""

import os

from vlm_inspector.ui.app import launch

if __name__ == "__main__":
    launch(os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")).block_thread()

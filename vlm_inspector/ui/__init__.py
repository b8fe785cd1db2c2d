"""The Gradio app: wiring only. A tab is one module with a function `build(shared)`, listed in app.py."""

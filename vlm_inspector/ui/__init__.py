"""The Gradio app: wiring only. A tab is one module with a function `build(policy)`, listed in app.py."""

// Mirrors the page's state into this component's value, where Gradio events can read it.
vi.app.subscribe((state) => (props.value = vi.toJson(state)));

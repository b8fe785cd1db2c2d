// Opens whatever sample a Gradio event puts into this component's value.
watch("value", () => props.value && vi.app.open(JSON.parse(props.value)));

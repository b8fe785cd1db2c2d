// Mirrors the page's state into this component's value, where Gradio events can read it.

const publish = () => (props.value = vi.toJson(vi.app.state));

// Gradio redraws when the value changes, so typing in the editor is published only on leaving the field.
let draft;
vi.app.subscribe((state, source) => {
  if (!source || state.draft === draft) publish();
  draft = state.draft;
});
document.addEventListener("focusout", publish);

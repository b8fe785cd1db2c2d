// What the page's views share, as `window.vi`. It is the body of a function of the viewer's exports and `start`.

const CHECKPOINT_PAUSE = 1200; // ms
const subscribers = new Set();
const linked = readLink(location.search);
const optionsByRecipe = new Map([[linked.state.recipe, linked.state.options]]);

const app = {
  recipes: start.recipes,
  examples: Object.values(start.examples),
  /** {recipe, options, draft}: `Current` in state.py. It is replaced on each change, never altered. */
  state: linked.state,
  /** The parts of the page's link that were not used. */
  unused: linked.unused,
  /** Inspect shows this above its sample. The Dataset tab fills it with next and previous. */
  banner: vi.h(".vi-banner"),

  /** Calls `listener(state, source)` now and after each change. `source` is whatever was passed to `update`. */
  subscribe(listener) {
    subscribers.add(listener);
    listener(app.state);
  },

  update(changes, source) {
    app.state = { ...app.state, ...changes };
    optionsByRecipe.set(app.state.recipe, app.state.options);
    for (const listener of subscribers) listener(app.state, source);
  },

  /** Each recipe keeps the options that it last had. */
  chooseRecipe(recipe) {
    app.update({ recipe, options: optionsByRecipe.get(recipe) ?? {} });
  },

  setOptions(changes, source) {
    app.update({ options: { ...app.state.options, ...changes } }, source);
  },

  /** Shows a draft (`Draft.of(sample)` in Python) in Inspect, under the current recipe or the one given. */
  open({ draft, recipe, options }) {
    app.update(recipe ? { draft, recipe, options: options ?? {} } : { draft, options: options ?? app.state.options });
    app.showTab("inspect");
  },

  showTab(id) {
    document.querySelector(`#vi-tabs [role="tab"][data-tab-id="${id}"]`)?.click();
  },
};

/** Half of a surrogate pair, which a clipboard can hold, is not valid JSON to the server. */
const toJson = (value) => JSON.stringify(value, (_, item) => (typeof item === "string" ? item.toWellFormed() : item));

/** A root inside a Gradio HTML component that survives when Gradio redraws its (empty) template. */
function adopt(element) {
  const root = vi.h(".vi");
  element.after(root);
  return root;
}

function connect(server, names) {
  const call = async (name, request) => {
    const body = await server[name](toJson(request ?? null));
    if (typeof body !== "string") throw new Error("The app does not answer. Is it still running? What you typed is kept.");
    const reply = JSON.parse(body);
    if ("error" in reply) throw new Error(reply.error);
    return reply.result;
  };
  return Object.fromEntries(names.map((name) => [name, (request) => call(name, request)]));
}

/** Gradio's `upload`, made to refuse a file that is too large before sending any of it. */
function withinLimit(upload, most) {
  return async (file) => {
    if (file.size > most) throw new Error(`${file.name} is larger than the limit of ${most / 2 ** 30} GB.`);
    return upload(file);
  };
}

/** Wraps an async function so that one call runs at a time, and of those that wait only the last. */
function latestOnly(work) {
  let running = false;
  let waiting = null;
  return async (...request) => {
    waiting = request;
    if (running) return;
    running = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await work(...next);
      }
    } finally {
      running = false;
    }
  };
}

/** A Viewer's `loadPictures`, for a view that serves `picture_call`. `drawn()` gives the draft on show. */
function pictureLoader(api, drawn) {
  return (media, frames, size, look) => api.pictures({ draft: { ...drawn(), turns: [] }, media, frames, size, look });
}

/** A field for each of a recipe's options. `onChange` gets those that differ from their defaults. */
function optionFields(recipe, options, onChange) {
  const { h } = vi;
  return app.recipes.find(({ name }) => name === recipe).options.map((info) => {
    const set = (value) => {
      const { [info.name]: _, ...others } = options;
      const blank = value === "" && (info.kind !== "str" || info.default == null);
      options = blank || String(value) === String(info.default) ? others : { ...others, [info.name]: value };
      onChange(options);
    };
    const control = optionControl(info, info.name in options ? options[info.name] : info.default, set);
    control.name = info.name;
    const theirs = info.trainer_name == null ? "Not a trainer option" : ["Trainer's name: ", h("code", info.trainer_name)];
    const usual = info.default === "" ? "empty" : String(info.default ?? "none");
    return h(
      `label.vi-option${info.kind === "bool" ? ".vi-switch" : ""}`,
      h("b", info.name),
      control,
      h("span.vi-note", info.meaning),
      h("span.vi-note.vi-origin", { title: `Default: ${usual}. Takes ${info.accepts}.` }, theirs, ` · default ${usual}`),
    );
  });
}

function optionControl({ kind, choices, nullable, checkpoint, default: usual }, value, set) {
  const { h } = vi;
  if (kind === "bool" && !nullable) {
    return h("input", { type: "checkbox", role: "switch", checked: String(value) === "true", onchange: ({ target }) => set(target.checked) });
  }
  if (kind === "bool" || kind === "choice") {
    const names = [...(nullable ? ["null"] : []), ...(kind === "bool" ? ["true", "false"] : choices)];
    const items = names.map((name) => h("option", { selected: String(name) === String(value) && "" }, name));
    return h("select.vi-input", { onchange: ({ target }) => set(target.value) }, items);
  }
  let pause;
  const oninput = ({ target }) => {
    clearTimeout(pause);
    // Half of a Hub id may name another checkpoint, which would be downloaded.
    if (checkpoint) pause = setTimeout(() => target.isConnected && set(target.value), CHECKPOINT_PAUSE);
    else set(target.value);
  };
  const placeholder = kind === "str" && usual != null ? "empty" : String(usual ?? "none");
  return h("input.vi-input", { value: value ?? (usual == null ? "" : "null"), placeholder, spellcheck: "false", autocomplete: "off", oninput });
}

/** Hands over the files that are dropped or pasted anywhere on the page while `root` is on show. */
function onFiles(root, take) {
  const accept = (event, files) => {
    if (!files.length || !root.checkVisibility()) return;
    event.preventDefault();
    take([...files]);
  };
  document.addEventListener("paste", (event) => accept(event, event.clipboardData.files));
  document.addEventListener("drop", (event) => accept(event, event.dataTransfer.files));
  document.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files") || !root.checkVisibility()) return;
    event.preventDefault();
    root.classList.add("vi-dragging");
  });
  for (const type of ["dragleave", "drop"]) document.addEventListener(type, () => root.classList.remove("vi-dragging"));
}

/** Downloads what `saved_as` in views.py made. */
async function save({ name, base64 }) {
  const url = URL.createObjectURL(await (await fetch(`data:application/octet-stream;base64,${base64}`)).blob());
  vi.h("a", { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

return { ...vi, app, toJson, adopt, connect, withinLimit, linkTo, latestOnly, pictureLoader, optionFields, onFiles, save };

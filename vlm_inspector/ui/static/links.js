// A link carries a recipe, its options and an example: ?recipe=NAME&set=KEY=VALUE&example=NAME. It is joined to app.js.

/** Any site can link to the app, so a link never makes it open a folder or download a checkpoint of that site's choice. */
function mayTravel(recipe, name, value) {
  const info = start.recipes.find((each) => each.name === recipe).options.find((each) => each.name === name);
  return Boolean(info) && (!info.checkpoint || start.checkpoints.includes(value));
}

/** The state that a link's query asks for, and the parts of it that cannot be used. */
function readLink(search) {
  const query = new URLSearchParams(search);
  const unused = [];
  const known = (key, names) => {
    const value = query.get(key);
    if (names.includes(value)) return value;
    if (value !== null) unused.push(`${key}=${value}`);
  };
  const example = start.examples[known("example", Object.keys(start.examples))];
  const named = known("recipe", start.recipes.map(({ name }) => name)) ?? example?.recipe;
  const recipe = named ?? start.state.recipe;
  const options = named ? {} : { ...start.state.options };
  for (const setting of query.getAll("set")) {
    const [, name, value] = setting.match(/^([^=]*)=(.*)$/s) ?? [];
    if (mayTravel(recipe, name, value)) options[name] = value;
    else unused.push(setting);
  }
  return { state: { recipe, options, draft: example?.draft ?? start.state.draft }, unused };
}

/** The link to a state, and what it leaves out. */
function linkTo({ recipe, options, draft }) {
  const query = new URLSearchParams({ recipe });
  const missing = [];
  for (const [name, value] of Object.entries(options)) {
    if (mayTravel(recipe, name, value)) query.append("set", `${name}=${value}`);
    else missing.push(name);
  }
  const content = ({ mode, turns, files }) => JSON.stringify([mode, turns.map(({ role, text }) => [role, text]), files.map(({ source }) => source)]);
  const example = Object.keys(start.examples).find((name) => content(start.examples[name].draft) === content(draft));
  if (example) query.set("example", example);
  else missing.push("your own sample");
  return { url: `${location.origin}${location.pathname}?${query}`, missing };
}


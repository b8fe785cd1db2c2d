// A link carries a recipe, its options and an example: ?recipe=NAME&set=KEY=VALUE&example=NAME.

/** @import { Current, EditorSample, PageStart } from "./payloads.js" */

export const QUERY_KEYS = ["recipe", "set", "example"];

/**
 * The state that a link's query asks for, and the parts of it that cannot be used.
 * @param {PageStart} start
 * @param {string} search
 * @returns {{state: Current, unused: string[]}}
 */
export function readLink(start, search) {
  const query = new URLSearchParams(search);
  /** @type {string[]} */
  const unused = [];
  /** @type {(key: string, names: string[]) => string | null} */
  const known = (key, names) => {
    const value = query.get(key);
    if (value === null || names.includes(value)) return value;
    unused.push(`${key}=${value}`);
    return null;
  };
  const exampleName = known("example", Object.keys(start.examples));
  const example = exampleName === null ? null : start.examples[exampleName];
  const recipeNames = start.recipes.map(({ name }) => name);
  const named = known("recipe", recipeNames) ?? example?.recipe;
  const recipe = named ?? start.state.recipe;
  const options = named ? {} : { ...start.state.options };
  for (const setting of query.getAll("set")) {
    const [, name, value] = setting.match(/^([^=]*)=(.*)$/s) ?? [];
    if (mayTravel(start, recipe, name, value)) options[name] = value;
    else unused.push(setting);
  }
  return { state: { ...start.state, recipe, options, draft: example?.draft ?? start.state.draft }, unused };
}

/**
 * The query that leads to a state, and what it leaves out.
 * @param {PageStart} start
 * @param {Current} state
 */
export function linkTo(start, { recipe, options, draft }) {
  const query = new URLSearchParams({ recipe });
  const missing = [];
  for (const [name, value] of Object.entries(options)) {
    if (mayTravel(start, recipe, name, value)) query.append("set", `${name}=${value}`);
    else missing.push(name);
  }
  const example = Object.keys(start.examples).find((name) => content(start.examples[name].draft) === content(draft));
  if (example) query.set("example", example);
  else missing.push("your own sample");
  return { query: String(query), missing };
}

/**
 * Any site can link to the app, so a link never makes it open a folder or download a checkpoint of that site's choice.
 * @param {PageStart} start
 * @param {string} recipe
 * @param {string} name
 * @param {unknown} value
 */
function mayTravel({ recipes, checkpoints }, recipe, name, value) {
  const info = recipes.find((each) => each.name === recipe)?.options.find((each) => each.name === name);
  return info !== undefined && (!info.checkpoint || checkpoints.some((offered) => offered === value));
}

/** @param {EditorSample} draft */
function content({ mode, turns, files }) {
  return JSON.stringify([mode, turns.map(({ role, text }) => [role, text]), files.map(({ source }) => source)]);
}

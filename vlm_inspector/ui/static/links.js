// The two forms of a link. The Link button makes #sample=…, which holds it all and which no server is sent.
// ?recipe=NAME&set=KEY=VALUE&example=NAME can be written by hand.

/** @import { Current, EditorSample, PageStart, RecipeChoice } from "./payloads.js" */

/**
 * @typedef {object} Linked
 * @property {RecipeChoice[]} choices the header's, and then Compare's columns
 * @property {number} against
 * @property {string} tab
 * @property {string} view
 * @property {EditorSample} draft
 * @property {EditorSample | null} batch
 */

const MOST_BYTES = 64 << 20; // unpacked

export const FRAGMENT = "#sample=";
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
 * The part of a choice that a link may carry, and the rest: `names` for its sender, `unused` for its receiver.
 * @param {PageStart} start
 * @param {RecipeChoice} choice
 */
export function travelling(start, { recipe, options }) {
  if (!start.recipes.some(({ name }) => name === recipe))
    return { choice: { recipe: start.state.recipe, options: {} }, names: [], unused: [`recipe=${recipe}`] };
  const settings = Object.entries(options);
  const left = settings.filter(([name, value]) => !mayTravel(start, recipe, name, value));
  return {
    choice: { recipe, options: Object.fromEntries(settings.filter((setting) => !left.includes(setting))) },
    names: left.map(([name]) => name),
    unused: left.map(([name, value]) => `${name}=${value}`),
  };
}

/**
 * Deflated JSON, in the base64 that an address may hold.
 * @param {Linked} linked
 */
export async function packed(linked) {
  const deflated = new Blob([JSON.stringify(linked)]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(deflated).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return FRAGMENT + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/**
 * @param {string} fragment
 * @returns {Promise<Linked>}
 */
export async function unpacked(fragment) {
  const binary = atob(fragment.slice(FRAGMENT.length).replaceAll("-", "+").replaceAll("_", "/"));
  let size = 0;
  const bounded = new TransformStream({
    transform(chunk, controller) {
      size += chunk.length;
      if (size > MOST_BYTES) throw new Error("The link is too large.");
      controller.enqueue(chunk);
    },
  });
  const deflated = new Blob([Uint8Array.from(binary, (character) => character.charCodeAt(0))]).stream();
  return new Response(deflated.pipeThrough(new DecompressionStream("deflate")).pipeThrough(bounded)).json();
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
  return (
    info !== undefined &&
    (!info.checkpoint || value === info.default || checkpoints.some((offered) => offered === value))
  );
}

// The fields in which a recipe's options are set.

import { h } from "../../render/static/dom.js";
import { recipeNamed } from "./app.js";
import { chosenOffer, isInMenu } from "./choices.js";
import { switchInput, textInput } from "./controls.js";

/** @import { OptionEntry } from "./payloads.js" */
/** @import { Options } from "./state.js" */

const CHECKPOINT_PAUSE = 1200; // ms

/**
 * The options that are set, but for the one that the menu of models shows.
 * @param {string} recipe
 * @param {Options} options
 */
export function namesSet(recipe, options) {
  const entry = recipeNamed(recipe);
  return Object.keys(options).filter((name) => !(isInMenu(entry, name) && chosenOffer(entry, options)));
}

/**
 * A field for each of a recipe's options.
 * @param {string} recipe
 * @param {Options} initial
 * @param {(options: Options) => void} onChange gets those that differ from their defaults
 */
export function optionFields(recipe, initial, onChange) {
  let options = initial;
  const entry = recipeNamed(recipe);
  const shown = entry.options.filter(({ name }) => !isInMenu(entry, name));
  return shown.map((info) => {
    const control = optionControl(info, info.name in options ? options[info.name] : info.default, (value) => {
      const { [info.name]: _, ...others } = options;
      const blank = value === "" && (info.kind !== "str" || info.default == null);
      options = blank || String(value) === String(info.default) ? others : { ...others, [info.name]: value };
      onChange(options);
    });
    control.name = info.name;
    const label = h("label.vi-option", h("b", info.name), control, h("span.vi-note", info.meaning), origin(info));
    label.classList.toggle("vi-switch", info.kind === "bool");
    return label;
  });
}

/** @param {OptionEntry} info */
function origin(info) {
  const theirs =
    info.trainer_name == null ? "Not a trainer option" : ["Trainer's name: ", h("code", info.trainer_name)];
  const usual = info.default === "" ? "empty" : String(info.default ?? "none");
  const title = `Default: ${usual}. Takes ${info.accepts}.`;
  return h("span.vi-note.vi-origin", { title }, theirs, ` · default ${usual}`);
}

/**
 * @param {OptionEntry} info
 * @param {unknown} value
 * @param {(value: string | boolean) => void} set
 */
function optionControl({ kind, choices, nullable, checkpoint, default: usual }, value, set) {
  if (kind === "bool" && !nullable) {
    const toggle = switchInput({ checked: String(value) === "true" });
    toggle.addEventListener("change", () => set(toggle.checked));
    return toggle;
  }
  if (kind === "bool" || kind === "choice") {
    const names = [...(nullable ? ["null"] : []), ...(kind === "bool" ? ["true", "false"] : choices)];
    const items = names.map((name) => h("option", { selected: String(name) === String(value) }, name));
    const menu = h("select.vi-input", items);
    menu.addEventListener("change", () => set(menu.value));
    return menu;
  }
  const placeholder = kind === "str" && usual != null ? "empty" : String(usual ?? "none");
  const field = textInput({ value: String(value ?? (usual == null ? "" : "null")), placeholder });
  let pause = 0;
  field.addEventListener("input", () => {
    clearTimeout(pause);
    // Half of a Hub id may name another checkpoint, which would be downloaded.
    if (checkpoint) pause = setTimeout(() => field.isConnected && set(field.value), CHECKPOINT_PAUSE);
    else set(field.value);
  });
  return field;
}

// Elements are built here and nowhere else, so that users' text only ever becomes text nodes.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */
/** @typedef {[number, number, number, number]} Box  left, top, right and bottom */

/**
 * @template {string} S
 * @typedef {S extends `${infer Tag}.${string}` ? ElementOf<Tag>
 *   : S extends keyof HTMLElementTagNameMap ? HTMLElementTagNameMap[S] : HTMLElement} ElementOf
 */

/**
 * h("button.primary", {onclick}, "Label"). The attributes are optional; null and false children are left out.
 * @template {string} S
 * @param {S} selector
 * @param {...(Child | Attributes)} children
 * @returns {ElementOf<S>}
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = /** @type {Attributes} */ (children[0]?.constructor === Object ? children.shift() : {});
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name === "value" || name === "checked") Object.assign(element, { [name]: value });
    else if (value != null && value !== false) element.setAttribute(name, String(value));
  }
  if (children.length) fill(element, /** @type {Child[]} */ (children));
  return /** @type {ElementOf<S>} */ (element);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/**
 * Like `fill`, but leaves in place the children at either end that look the same, which saves laying them out.
 * `keep(old, fresh)` is told of each, since an old node keeps its own listeners and properties.
 * @param {Element} element
 * @param {Child} children
 * @param {(old: Node, fresh: Node) => void} [keep]
 */
export function patch(element, children, keep = () => {}) {
  const fresh = present([children]).map((child) => (child instanceof Node ? child : new Text(child)));
  const old = [...element.childNodes];
  /** @param {Node | undefined} one @param {Node | undefined} other */
  const kept = (one, other) => {
    if (!one || !other || !(one === other || one.isEqualNode(other))) return false;
    keep(one, other);
    return true;
  };
  let next = null;
  for (; kept(old.at(-1), fresh.at(-1)); fresh.pop()) next = old.pop() ?? null;
  for (; kept(old[0], fresh[0]); fresh.shift()) old.shift();
  for (const node of old) node.remove();
  for (const node of fresh) element.insertBefore(node, next);
}

/** @param {unknown[]} children */
function present(children) {
  const shown = children.flat(Infinity).filter((child) => child != null && child !== false);
  return shown.map((child) => (child instanceof Node ? child : String(child)));
}

const numberFormat = new Intl.NumberFormat("en-US");

/** @param {number} value */
export const number = (value) => numberFormat.format(value);

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} count */
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/**
 * Absolute placement of [left, top, right, bottom], given as shares of the parent.
 * @param {Box} box
 */
export function placed([left, top, right, bottom]) {
  return `left:${left * 100}%;top:${top * 100}%;width:${(right - left) * 100}%;height:${(bottom - top) * 100}%`;
}

/**
 * Scrolls a pane, and not the page around it, until the element shows.
 * @param {Element} pane
 * @param {Element} element
 */
export function scrollWithin(pane, element) {
  const outer = pane.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - 48;
}

/**
 * If a redraw takes away the element that has the focus, the nearest part around it that still shows gets it.
 * @param {HTMLElement} element
 */
export function keepFocusNear(element) {
  /** @type {HTMLElement[]} */
  const around = [];
  for (let part = element.parentElement; part; part = part.parentElement) around.push(part);
  const observer = new MutationObserver(() => {
    if (document.activeElement === element && element.checkVisibility()) return;
    observer.disconnect();
    const isElsewhere = document.activeElement !== element && document.activeElement !== document.body;
    const heir = around.find((part) => part.checkVisibility());
    if (isElsewhere || element.checkVisibility() || !heir) return;
    if (!heir.hasAttribute("tabindex")) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
    keepFocusNear(heir);
  });
  observer.observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
}

export const NEAR = 200; // pixels from the edge of a pane

/** Puts off drawing each part of a scrolling pane until it is about to show. */
export class Lazy {
  /** @param {Element} pane */
  constructor(pane) {
    /** @type {Map<Element, () => void>} */
    this.waiting = new Map();
    /** @type {IntersectionObserverCallback} */
    const arrived = (entries) => {
      for (const entry of entries) if (entry.isIntersecting) this.now(entry.target);
    };
    this.observer = new IntersectionObserver(arrived, { root: pane, rootMargin: `${NEAR}px` });
  }

  /**
   * @template {Element} E
   * @param {E} element
   * @param {() => void} draw
   */
  later(element, draw) {
    this.waiting.set(element, draw);
    this.observer.observe(element);
    return element;
  }

  /** @param {Element} element */
  now(element) {
    const draw = this.waiting.get(element);
    this.waiting.delete(element);
    this.observer.unobserve(element);
    draw?.();
  }

  clear() {
    this.waiting.clear();
    this.observer.disconnect();
  }
}

// Elements are built here and nowhere else, so that users' text only ever becomes text nodes.

/** h("button.primary", {onclick}, "Label"). The attributes are optional; null and false children are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "value" || name === "checked") element[name] = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return children.length ? fill(element, ...children) : element;
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/**
 * Like `fill`, but leaves in place the children at either end that look the same, which saves laying them out.
 * `keep(old, fresh)` is told of each, since an old node keeps its own listeners and properties.
 */
export function patch(element, children, keep = () => {}) {
  const fresh = present([children]).map((child) => (child instanceof Node ? child : new Text(child)));
  const old = [...element.childNodes];
  const same = (at) =>
    old.length && fresh.length && (old.at(at) === fresh.at(at) || old.at(at).isEqualNode(fresh.at(at)));
  let next = null;
  while (same(-1)) keep((next = old.pop()), fresh.pop());
  while (same(0)) keep(old.shift(), fresh.shift());
  for (const node of old) node.remove();
  for (const node of fresh) element.insertBefore(node, next);
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

const numberFormat = new Intl.NumberFormat("en-US");
export const number = (value) => numberFormat.format(value);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const range = (count) => Array.from({ length: count }, (_, index) => index);

/** Absolute placement of [left, top, right, bottom], given as shares of the parent. */
export function placed([left, top, right, bottom]) {
  return `left:${left * 100}%;top:${top * 100}%;width:${(right - left) * 100}%;height:${(bottom - top) * 100}%`;
}

/** Scrolls a pane, and not the page around it, until the element shows. */
export function scrollWithin(pane, element) {
  const outer = pane.getBoundingClientRect();
  const inner = element.getBoundingClientRect();
  if (inner.top < outer.top || inner.bottom > outer.bottom) pane.scrollTop += inner.top - outer.top - 48;
}

export const NEAR = 200; // pixels from the edge of a pane

/** Puts off drawing each part of a scrolling pane until it is about to show. */
export class Lazy {
  constructor(pane) {
    this.waiting = new Map();
    const arrived = (entries) => entries.forEach((entry) => entry.isIntersecting && this.now(entry.target));
    this.observer = new IntersectionObserver(arrived, { root: pane, rootMargin: `${NEAR}px` });
  }

  later(element, draw) {
    this.waiting.set(element, draw);
    this.observer.observe(element);
    return element;
  }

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

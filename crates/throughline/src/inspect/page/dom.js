// Elements and numbers. Strings only ever become text nodes, so nothing from a log is read as
// markup.

const DATES = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function html(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 */
export function svg(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}

/**
 * @param {string} className
 * @param {Node | string} label
 * @param {() => void} action
 */
export function button(className, label, action) {
  const element = html("button", className, label);
  element.addEventListener("click", action);
  return element;
}

/** @param {string} tone */
export const swatch = (tone) => html("i", `swatch ${tone}`);

/**
 * A term and its value, for a `dl`.
 * @param {Node | string} term
 * @param {...(Node | string)} value
 */
export const fact = (term, ...value) => html("div", "", html("dt", "", term), html("dd", "", ...value));

/** @param {number} count */
export function tokens(count) {
  const tenths = (/** @type {number} */ unit) => Math.round((count / unit) * 10) / 10;
  if (count < 1e3) return String(tenths(1));
  return tenths(1e3) < 1e3 ? `${tenths(1e3)}k` : `${tenths(1e6)}M`;
}

/** @param {number | null} amount */
export const dollars = (amount) =>
  amount === null ? "unknown" : `$${amount.toFixed(amount && amount < 0.01 ? 4 : 2)}`;

/** @param {number | null} share */
export const percent = (share) => (share === null ? "unknown" : `${(share * 100).toFixed(1)}%`);

/** @param {number} count */
export const whole = (count) => count.toLocaleString("en");

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} at */
export const date = (at) => (at && new Date(at).getTime() ? DATES.format(at) : "");

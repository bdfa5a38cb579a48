// The place on the page, kept in its address so that it can be linked to and survives a reload.

import { html } from "./dom.js";

/**
 * Each is an index. Without a thread the page is about the whole log, and charts the main conversation.
 * @typedef {{thread?: number, call?: number, item?: number}} Place
 */

/** Browsers limit how often the address may change, and a drag over the charts would pass the limit. */
const SETTLE_MS = 120;
let pendingChange = 0;

/** @param {Place} place */
export function addressOf({ thread, call, item }) {
  const fields = new URLSearchParams();
  if (thread !== undefined) fields.set("thread", String(thread));
  if (call !== undefined) fields.set("call", String(call + 1));
  if (item !== undefined) fields.set("item", String(item));
  return `#${fields}`;
}

/**
 * @param {string} address
 * @returns {Place}
 */
export function placeAt(address) {
  const fields = new URLSearchParams(address.slice(1));
  const number = (/** @type {string} */ name) => {
    const text = fields.get(name) ?? "";
    return /^\d+$/.test(text) ? Number(text) : undefined;
  };
  const call = number("call");
  return { thread: number("thread"), call: call === undefined ? undefined : call - 1, item: number("item") };
}

/** @param {Place} place */
export function rememberPlace(place) {
  clearTimeout(pendingChange);
  pendingChange = window.setTimeout(() => history.replaceState(null, "", addressOf(place)), SETTLE_MS);
}

/**
 * @param {Place} place
 * @param {...(Node | string)} label
 */
export function linkTo(place, ...label) {
  const link = html("a", "", ...label);
  link.href = addressOf(place);
  return link;
}

/** @param {(place: Place) => void} goTo */
export function followLinks(goTo) {
  addEventListener("hashchange", () => goTo(placeAt(location.hash)));
  // A link to the address that the page already has changes nothing, and must still lead there.
  document.addEventListener("click", ({ target }) => {
    const link = target instanceof Element ? target.closest("a") : null;
    if (!link) return;
    clearTimeout(pendingChange);
    if (link.hash === location.hash) goTo(placeAt(link.hash));
  });
}

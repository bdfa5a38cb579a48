// Finding and marking the text in the search box.

import { byId, html } from "./dom.js";

/** In characters, on each side of a match. */
const SNIPPET_REACH = 50;

export const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** What the box holds, as a pattern that takes it literally in any letter case. */
export function searchPattern() {
  const query = searchBox.value.trim();
  return query ? new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "gi") : undefined;
}

/**
 * @param {string} text
 * @param {RegExp} pattern
 */
export const countMatches = (text, pattern) => text.match(pattern)?.length ?? 0;

/**
 * `text`, with its matches marked.
 * @param {string} text
 * @param {RegExp | undefined} pattern
 */
export function marked(text, pattern) {
  const fragment = document.createDocumentFragment();
  // Splitting at a group puts each match between the texts around it.
  const parts = pattern ? text.split(pattern) : [text];
  for (const [n, part] of parts.entries()) fragment.append(n % 2 ? html("mark", "", part) : part);
  return fragment;
}

/**
 * The first match with the text around it, or nothing.
 * @param {string} text
 * @param {RegExp} pattern
 */
export function snippet(text, pattern) {
  const at = text.search(pattern);
  if (at < 0) return "";
  const start = Math.max(0, at - SNIPPET_REACH);
  const end = at + searchBox.value.length + SNIPPET_REACH;
  return `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`;
}

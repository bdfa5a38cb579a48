// Terms that explain themselves where they stand, on a click, a tap or a hover.

import { report } from "./data.js";
import { button, byId, html } from "./dom.js";

/** In pixels, between an explanation and its term or the edge of the screen. */
const TIP_MARGIN = 8;

/** @param {string} key */
export const labelOf = (key) => report.terms[key]?.label ?? key;

/** @param {string} key */
export const meaningOf = (key) => report.terms[key]?.meaning ?? "";

/**
 * @param {string} key One of the glossary's.
 * @param {string} [label] In place of the term's own.
 */
export function term(key, label = labelOf(key)) {
  const element = button("term", label, () => explain(element, key));
  element.title = meaningOf(key);
  return element;
}

/** Turns the words that the page's own markup names as terms into them. */
export function explainStaticTerms() {
  for (const element of document.querySelectorAll("[data-term]")) {
    element.replaceWith(term(element.getAttribute("data-term") ?? ""));
  }
}

/**
 * @param {HTMLElement} anchor
 * @param {string} key
 */
function explain(anchor, key) {
  const tip = byId("tip");
  tip.replaceChildren(html("strong", "", `${labelOf(key)}. `), meaningOf(key));
  tip.showPopover();
  const box = anchor.getBoundingClientRect();
  const furthestLeft = document.documentElement.clientWidth - tip.offsetWidth - TIP_MARGIN;
  const fitsBelow = box.bottom + TIP_MARGIN + tip.offsetHeight < innerHeight;
  const top = fitsBelow ? box.bottom + TIP_MARGIN : box.top - TIP_MARGIN - tip.offsetHeight;
  tip.style.left = `${scrollX + Math.max(TIP_MARGIN, Math.min(box.left, furthestLeft))}px`;
  tip.style.top = `${scrollY + top}px`;
}

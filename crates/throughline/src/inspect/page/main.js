// Starts the page, and shows the place that its address or a link names.

import { addressOf, followLinks, placeAt, rememberPlace } from "./address.js";
import { report, threadName } from "./data.js";
import { byId } from "./dom.js";
import { explore, listenToExplorer } from "./explorer.js";
import { showFigures } from "./figures.js";
import { showOverview } from "./overview.js";
import { showTables } from "./tables.js";
import { explainStaticTerms } from "./terms.js";

/** @typedef {import("./address.js").Place} Place */

const threadPicker = /** @type {HTMLSelectElement} */ (byId("thread"));
/** @type {import("./data.js").Scope | undefined} */
let shownScope;

/** @param {Place} asked */
function showPlace(asked) {
  // The address may have been typed, or made for another report.
  const place = (asked.thread ?? 0) < report.threads.length ? asked : {};
  const scope = place.thread === undefined ? report.whole : report.threads[place.thread];
  // Drawing the same tables again would undo their sorting.
  if (scope !== shownScope) {
    showFigures(scope);
    showTables(scope.figures, place.thread);
    shownScope = scope;
  }
  threadPicker.value = addressOf({ thread: place.thread });
  if (!report.threads.length) return;
  explore(place);
  if (place.call !== undefined) {
    byId("panel").scrollIntoView();
    byId("call-heading").focus({ preventScroll: true });
  }
}

/** @param {Place} place */
function followLink(place) {
  showPlace(place);
  if (place.call === undefined) scrollTo(0, 0);
}

function offerThreads() {
  threadPicker.append(new Option("Whole conversation, with subagents", addressOf({})));
  for (const [thread, { title }] of report.threads.entries()) {
    const name = thread ? `${threadName(thread)}: ${title}` : `${threadName(thread)} alone`;
    threadPicker.append(new Option(name, addressOf({ thread })));
  }
  threadPicker.hidden = report.threads.length < 2;
  threadPicker.addEventListener("change", () => {
    const place = placeAt(threadPicker.value);
    showPlace(place);
    rememberPlace(place);
  });
}

byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
});
document.title = `${report.title} · Throughline`;
byId("title").textContent = report.title;
byId("byline").textContent = report.byline;
byId("explorer").hidden = report.threads.length === 0;
// The address says where to look, so the browser is not to put back an earlier position.
history.scrollRestoration = "manual";
explainStaticTerms();
offerThreads();
showPlace(placeAt(location.hash));
followLinks(followLink);
if (report.overview) showOverview(report.whole.figures, report.overview);
if (report.threads.length) listenToExplorer();

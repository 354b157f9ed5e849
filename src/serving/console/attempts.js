// How a reload or a refit ended.
import { badge, complain, details, h, percent, quiet, time } from "./dom.js";
import { comparison } from "./scores.js";

/** @typedef {import("./api.js").Attempt} Attempt */

/** @type {Record<string, [label: string, tone: string]>} */
const kOutcomes = {
  none: ["None yet", "neutral"],
  running: ["Running", "waiting"],
  kept: ["Kept", "good"],
  refused: ["Refused", "bad"],
  unchanged: ["Unchanged", "neutral"],
};

/** @param {string} title  @param {Attempt} attempt  @param {string} purpose  @param {Node} control */
export function attemptPanel(title, { outcome, time: when, message, before, after, routing_before, routing_after }, purpose, control) {
  return h("section", { className: "panel", ariaLabel: title },
    h("div", { className: "heading" }, h("h2", {}, title), badge(...kOutcomes[outcome]), control),
    message ? h("p", {}, message) : quiet(purpose),
    routing_before && routing_after && [comparison(routing_before, routing_after),
      quiet("These are on the check file or on held-out examples, and are not the live error.")],
    details(outcome !== "none" && when && time(when),
      before !== null && after !== null && `accuracy ${percent(before)} → ${percent(after)}`));
}

/**
 * Waits for the refit that is running, for as long as an element is on the page.
 * @param {import("./api.js").Api} api
 * @param {Element} shown
 * @param {(refit: Attempt) => unknown} ended
 */
export function afterRefit(api, shown, ended) {
  async function look() {
    if (!shown.isConnected) return;
    const { routers } = await api.get("routers");
    const { refit } = routers.find((/** @type {import("./api.js").Router} */ router) => router.name === api.router);
    await (refit.outcome === "running" ? afterRefit(api, shown, ended) : ended(refit));
  }
  setTimeout(() => look().catch(complain), 500);
}

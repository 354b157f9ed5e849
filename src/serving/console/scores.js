// How a router is doing: what it does with labelled requests, and how much of its traffic it turns away.
import { complain, count, counted, details, fill, h, headlines, percent, quiet } from "./dom.js";

/** @typedef {import("./api.js").Counts} Counts */

/**
 * What users get, each as a share and in words.
 * @param {Counts} counts
 * @returns {[term: string, value: string, note: string][]}
 */
function figuresOf({ examples, routed_right, routed_wrong, negatives, negatives_routed }) {
  const wrong = routed_wrong + negatives_routed;
  /** @type {[term: string, part: number, whole: number, of: string][]} */
  const shares = [["Routed right", routed_right, examples, "with a route"],
    ["Stopped", negatives - negatives_routed, negatives, "of no route"],
    ["Wrong among routed", wrong, routed_right + wrong, "routed"]];
  return shares.map(([term, part, whole, of]) =>
    [term, whole ? percent(part / whole) : "–", whole ? `${count(part)} of ${count(whole)} ${of}` : `none ${of}`]);
}

/**
 * Two routers on the same examples.
 * @param {Counts} before
 * @param {Counts} after
 */
export function comparison(before, after) {
  const was = figuresOf(before);
  return h("dl", { className: "comparison" }, figuresOf(after).map(([term, value], i) =>
    [h("dt", {}, term), h("dd", {}, `${was[i][1]} → ${value}`)]));
}

/**
 * People pick what they give feedback on, so its figures never stand where they could pass for the router's error.
 * @param {Counts | null} check
 * @param {Counts} feedback
 * @param {string} period
 */
export function scoresPanel(check, feedback, period) {
  const labelled = feedback.examples + feedback.negatives;
  return h("section", { className: "scores", ariaLabel: "How often it is right" },
    check && [h("h2", { className: "minor" }, "On the check file"), headlines(figuresOf(check)),
      quiet("As last measured. After a change the server measures again in the background, which can take a while."),
      check.negatives === 0 && quiet("The file has no request of no route, so it hides how many of those get routed. Add some.")],
    labelled > 0 && [h("h2", { className: "minor" }, `On ${counted(labelled, "request")} that got feedback in ${period}`),
      details(...figuresOf(feedback).map(([term, , note]) => [`${term}: `, h("span", { className: "name" }, note)])),
      quiet("Feedback goes mostly to doubtful and wrong decisions, so this is not the error on all traffic.")]);
}

/** @param {string[]} problems  @param {string} period  @param {string} [review]  The address of that view. */
export const trafficWarnings = (problems, period, review) => problems.map((problem) =>
  h("p", { className: "warning" }, `In ${period}, ${problem} `, review && h("a", { href: review }, "Review them")));

/**
 * The same for a view that does not wait for them, since counting a day's traffic takes a while.
 * @param {import("./api.js").Api} api
 * @param {string} [review]
 */
export function lateWarnings(api, review) {
  const place = h("div");
  api.get("stats", { since: new Date(Date.now() - 24 * 3600e3).toISOString() })
    .then(({ problems }) => fill(place, trafficWarnings(problems, "the last day", review)), complain);
  return place;
}

// The live error: what the labels of the random sample say, and what they leave out.
import { age, code, count, counted, details, h, headlines, percent, quiet } from "./dom.js";

/** @typedef {import("./api.js").Measurement} Measurement */
/** @typedef {import("./api.js").Rate} Rate */

/** @param {Rate} rate */
const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;

/** @param {import("./api.js").Log} log */
function howToSample({ enabled, texts, days }) {
  const obstacle = !enabled ? "enabled: false" : texts === "none" && "texts: none";
  return h("p", { className: "off" }, h("strong", {}, "No random sample is kept"),
    ", and the doubtful requests alone cannot show how often the router is wrong. To keep one, ",
    obstacle && ["take ", code(obstacle), " out of the configuration's ", code("log"), ", and "],
    "start the server with ", code("--sample 1%"),
    `. It then stores the texts of that share of all requests for ${counted(days, "day")}.`);
}

/** @param {string} term  @param {Rate | null} rate  @param {string} of  @returns {[string, string, import("./dom.js").Content]} */
const figure = (term, rate, of) => [term, rate ? percent(rate.share) : "–", rate
  ? [h("div", { className: "interval" }, `95% interval ${interval(rate)}`), `${count(rate.count)} of ${count(rate.total)} ${of}`]
  : "no labels for this yet"];

/** @param {Measurement} measured */
function basis({ labels, oldest, newest, last_labelled, learned_since }) {
  const [from, to] = [age(oldest), age(newest)];
  return details(h("span", { className: "name" }, counted(labels, "label")),
    h("span", { className: "name", title: `${oldest} to ${newest}` }, `on requests from ${from}${from === to ? "" : ` to ${to}`}`),
    `last labelled ${age(last_labelled)}`, learned_since > 0 && `${counted(learned_since, "change")} learned since those requests`);
}

/** @param {Measurement} measured */
const omissions = ({ skipped, without_text }) => [
  skipped > 0 && quiet(`Left out: ${count(skipped)} skipped. If such requests are harder, the true error is higher.`),
  without_text > 0 && quiet(`Left out: ${count(without_text)} with no text, because it was erased or confined, or came through ` +
    "a gateway without ", code("log_texts"), ". The figures say nothing of such requests.")];

/**
 * It is a sentence and never a headline, so that it cannot pass for the present router's.
 * @param {Measurement} earlier
 */
function earlierFigure({ ended_by, wrong_among_routed: wrong, labels, newest }) {
  return h("p", { className: "quiet earlier" }, `Before the router was ${ended_by === "refit" ? "retrained" : "replaced"}: `,
    wrong ? `${percent(wrong.share)} wrong among routed (${interval(wrong)})` : "nothing routed",
    `, on ${counted(labels, "label")}. The newest of those requests came ${age(newest)}.`);
}

/**
 * @param {import("./api.js").LiveError} error
 * @param {import("./api.js").Log} log
 */
export function liveError({ sample, current, earlier }, log) {
  const next = current.waiting > 0 ? "Label the random sample to measure it."
    : `As its requests come, ${+(100 * sample).toPrecision(3)}% of them are drawn for labelling.`;
  return [
    sample === 0 && howToSample(log),
    (sample > 0 || current.labels > 0) && [
      headlines([figure("Wrong among routed", current.wrong_among_routed, "routed"),
        figure("Routed right", current.routed_right, "with a route"), figure("Stopped", current.stopped, "of no route")]),
      current.labels > 0 ? basis(current)
        : details(h("span", { className: "name" }, `The ${earlier ? "present " : ""}router has not been measured. ${next}`)),
      ...omissions(current)],
    earlier && earlierFigure(earlier),
  ];
}

// What Try and Review share: showing a decision, and naming the right route.
import { ask, badge, button, count, field, fill, h, name, percent, words } from "./dom.js";

/** @type {Record<string, [string, string]>} */
const kVerdicts = {
  routed: ["Routed", "good"],
  ambiguous: ["Ambiguous", "doubt"],
  out_of_scope: ["Out of scope", "neutral"],
};

/** @param {{verdict: string, declined?: string}} decision */
export const verdictBadge = ({ verdict, declined }) =>
  declined === undefined ? badge(...kVerdicts[verdict]) : badge("Declined", "neutral");

/** @type {Record<string, string>} */
const kDoubts = {
  no_route: "The prompt is near a route, but may belong to none.",
  other_route: "Another route may be the right one.",
  may_decline: "The prompt is worded somewhat like a refusal.",
  min_confidence: "It is held back: the confidence is below this route's minimum.",
  near_miss: "It is held back: this route has a minimum confidence, and the prompt may only sound like it.",
  error_budget: "It is held back: the certainty is too low for the router's error budget.",
  withheld: "The prompt does not clearly ask for its first candidate.",
};

/** @type {WeakMap<import("./api.js").Api, Promise<import("./api.js").Route[]>>} Asked for once in a view, if at all. */
const routesOf = new WeakMap();

/**
 * Why a decision is ambiguous. A route's minimum is not in the decision, so it is filled in when it comes.
 * @param {import("./api.js").Api} api
 * @param {{doubt?: string, confidence: number, candidates: import("./api.js").Candidate[]}} decision
 */
export function doubtNote(api, { doubt, confidence, candidates }) {
  if (!doubt) return null;
  const note = h("p", { className: "doubt-note" }, kDoubts[doubt]);
  if (doubt !== "min_confidence") return note;
  if (!routesOf.has(api)) routesOf.set(api, api.routes());
  routesOf.get(api)?.then((routes) => {
    const minimum = routes.find((route) => route.name === candidates[0].route)?.min_confidence;
    // It may have been lowered since.
    if (minimum && confidence <= minimum) fill(note, `It is held back: this route needs a confidence of ${percent(minimum)}.`);
  }, () => routesOf.delete(api));
  return note;
}

/**
 * A text, or the turns of a conversation.
 * @param {import("./api.js").Said} request
 */
export function said({ text, messages }) {
  if (!messages || messages.length < 2) return words(text ?? "");
  return h("div", { className: "turns" },
    messages.map(({ role, content }) => [h("span", { className: "quiet" }, role), words(content)]));
}

/**
 * @param {import("./api.js").Candidate[]} candidates
 * @param {(route: string) => unknown} choose
 * @param {boolean} numbered  Whether digits choose too.
 */
export function candidateList(candidates, choose, numbered) {
  return h("ol", { className: "candidates", ariaLabel: "Candidates; choose the right one" },
    candidates.map(({ route, probability }, index) => {
      const bar = h("span");
      bar.style.width = percent(probability);
      return h("li", {}, button(
        [numbered && h("kbd", {}, String(index + 1)), name(route), h("span", { className: "bar" }, bar),
          h("span", { className: "number" }, percent(probability))],
        () => choose(route)));
    }));
}

/**
 * Lets the user search all routes.
 * @param {import("./api.js").Api} api
 * @returns {Promise<string | undefined>}
 */
export async function pickRoute(api) {
  const kMaxShown = 8;
  /** @type {string[]} */
  let routes = [];
  /** @type {string[]} */
  let shown = [];
  let current = 0;
  const list = h("ul", { id: "matches", className: "matches", role: "listbox", ariaLabel: "Routes" });
  const note = h("p", { className: "quiet", role: "status" }, "Loading the routes…");
  const input = h("input", { role: "combobox", ariaExpanded: "true", autocomplete: "off", dir: "auto", oninput: search });
  input.setAttribute("aria-controls", list.id);

  /** @param {number} index */
  function select(index) {
    current = index;
    fill(list, shown.map((route, i) =>
      h("li", { id: `match-${i}`, role: "option", ariaSelected: String(i === current), onclick: () => {
        current = i;
        input.form?.requestSubmit();
      } }, name(route))));
    input.setAttribute("aria-activedescendant", shown.length ? `match-${current}` : "");
  }

  function search() {
    const wanted = input.value.trim().toLowerCase();
    const place = (/** @type {string} */ route) => route.toLowerCase().indexOf(wanted);
    const found = routes.filter((route) => place(route) >= 0);
    if (wanted) found.sort((a, b) => place(a) - place(b) || a.length - b.length);
    shown = found.slice(0, kMaxShown);
    select(0);
    fill(note, found.length === 0 ? "No route has that in its name. Routes are added under Routes."
      : found.length > kMaxShown && `${count(found.length - kMaxShown)} more; type to narrow them down.`);
  }

  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || shown.length === 0) return;
    event.preventDefault();
    select((current + step + shown.length) % shown.length);
  };
  // The dialog opens before the routes come, or what is typed meanwhile would count as shortcuts.
  const loading = api.routes().then((all) => {
    routes = all.map((route) => route.name);
    search();
  });
  loading.catch((error) => fill(note, error.message));
  return ask("Which route is right?", [field("Search routes", input), list, note], "Choose", async () => {
    await loading;
    if (shown.length === 0) throw new Error("Type part of a route's name.");
    return shown[current];
  });
}

/** @param {import("./api.js").Outcome} outcome */
export const scored = ({ model, score }) => [`a score of ${+score.toFixed(3)} for `, name(model)];

/** @param {import("./api.js").Entry} entry  The entry that feedback made. */
export function feedbackMessage({ status, route, reason }) {
  if (status === "waiting") return ["Sent as ", name(route), ". It counts once it is approved."];
  if (status === "set_aside") return ["Counted as ", name(route), `, but not learned: ${reason}.`];
  return ["Learned as ", name(route), "."];
}

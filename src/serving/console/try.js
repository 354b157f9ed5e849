import { candidateList, doubtNote, pickRoute, feedbackMessage, verdictBadge } from "./decision.js";
import { button, clearNotices, counted, details, empty, field, fill, h, handler, heading, keepingFocus, name,
  percent, quiet, submit, tell, words } from "./dom.js";
import { modelSummary, modelTable } from "./models.js";
import { lateWarnings } from "./scores.js";

/** @typedef {{text: string | null, route: string | null, similarity: number}} Neighbour */

/** Outlives the view, so that a prompt can be tried again after a change elsewhere. */
let draft = "";

/** @param {any} decision */
function outcome({ verdict, route, candidates, declined }) {
  if (verdict === "routed") return name(route);
  if (declined !== undefined) return ["It does not want ", name(declined)];
  if (verdict === "out_of_scope" || candidates.length === 0) return "No route fits";
  return ["Perhaps ", name(candidates[0].route)];
}

/** @param {Neighbour[]} nearest */
function neighbours(nearest) {
  if (nearest.length === 0) return empty("This router's method keeps no examples to compare with.");
  return h("ul", { className: "list" }, nearest.map(({ text, route, similarity }) =>
    h("li", {}, h("div", {}, text === null ? quiet("The router was saved without this text.") : words(text),
      details(name(route), `similarity ${similarity.toFixed(2)}`)))));
}

/** @type {import("./main.js").View} */
export async function tryView({ api, router, link }) {
  /** @type {HTMLTextAreaElement} */
  const prompt = h("textarea", { rows: 2, required: true, dir: "auto", value: draft, className: "start",
    oninput: () => (draft = prompt.value) });
  const summary = h("div", { role: "status" });
  const result = h("div", {}, empty(
    `Type what a user might ask, to see which of the ${counted(router.routes, "route")} gets it, and why.`));
  const { outcomes } = router;
  const dial = h("input", { type: "number", min: "0.01", max: "1", step: "any", required: true, value: String(outcomes?.quality ?? 1) });
  let turn = 0;

  /** @param {string} text  @param {string} id  @param {string | null | undefined} route */
  async function correct(text, id, route) {
    if (route === undefined) return;
    const entry = await api.post("feedback", { id, text, route });
    await decide(text);
    tell(feedbackMessage(entry), async () => {
      await api.undo(entry);
      await decide(text);
      tell("Undone.");
    });
  }

  /** @param {string} text */
  async function decide(text) {
    const mine = ++turn;
    const quality = dial.valueAsNumber;
    const decision = await api.post("route", outcomes ? { text, top_k: router.routes, quality } : { text, top_k: 5, explain: true });
    if (mine !== turn) return;
    if (outcomes) {
      fill(summary, modelSummary(decision, quality));
      return fill(result, modelTable(decision, outcomes.best_model));
    }
    const { id, parent, target, metadata, excluded } = decision;
    const choose = (/** @type {string | null | undefined} */ route) => correct(text, id, route);
    fill(summary, h("div", { className: "verdict" },
      h("p", { className: "outcome" }, verdictBadge(decision), h("span", {}, outcome(decision))),
      doubtNote(api, decision),
      details(["certainty ", h("strong", { className: "name" }, percent(decision.certainty))],
        `confidence ${percent(decision.confidence)}`, `in scope ${percent(decision.in_scope)}`,
        parent && ["parent ", name(parent), ` (${percent(decision.parent_confidence)})`],
        target && ["target ", name(target)], metadata && ["metadata ", name(JSON.stringify(metadata))],
        counted(decision.tokens, "token")),
      excluded && h("p", {}, name(excluded), " fits best, but it is switched off."),
      decision.truncated && h("p", {}, "The prompt is longer than the router reads, so part of it was left out.")));
    keepingFocus(() => fill(result, h("div", { className: "columns" },
      h("section", {}, h("h2", {}, "Candidates"), candidateList(decision.candidates, choose, false),
        quiet("Choose the right route to correct or confirm the decision."),
        h("div", { className: "row" }, button("Another route…", async () => choose(await pickRoute(api))),
          button("No route", () => choose(null)))),
      h("section", {}, h("h2", {}, "Nearest examples"), neighbours(decision.explanation?.nearest ?? [])))));
  }

  const form = h("form", { className: "row", onsubmit: handler(() => {
    clearNotices();
    return decide(prompt.value);
  }) }, field("Prompt", prompt), outcomes && field("Quality", dial), submit("Route"));
  prompt.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  return { content: [heading("Try a prompt"), form, summary, result, lateWarnings(api, link("review", { queue: "doubtful" }))] };
}

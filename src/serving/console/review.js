// The loop: label requests, see the live error, and retrain.
import { afterRefit, attemptPanel } from "./attempts.js";
import { candidateList, doubtNote, pickRoute, said, scored, feedbackMessage, verdictBadge } from "./decision.js";
import { badge, button, complain, details, fill, h, heading, keepingFocus, name, percent, quiet, shortcut, time } from "./dom.js";
import { eraseDecision } from "./erasing.js";
import { liveError } from "./live.js";
import { workQueue } from "./queue.js";
import { lateWarnings } from "./scores.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./api.js").Logged} Logged */
/** @typedef {import("./queue.js").Item} Item */
/** @typedef {[key: string, label: import("./dom.js").Content, work: () => unknown]} Action */

const kPage = 50;
const kMaxCandidates = 9;

/** @param {Api} api  @param {import("./api.js").Log} log */
const randomSample = (api, { sample }) => ({
  purpose: "These are drawn from all requests, and only their labels count towards the live error. Skip as few as you can.",
  ifEmpty: sample > 0 ? "No sampled request waits for a label. More come with the traffic." : "There is no random sample to label.",
  inOrder: true,
  async load() {
    const { decisions, waiting } = await api.get("sample", { limit: kPage });
    return { items: decisions, unlisted: waiting - decisions.length };
  },
  /** @param {string} id  @param {string | null} route */
  label: (id, route) => api.post(`sample/${id}/label`, { route }),
});

/** @param {Api} api  @param {import("./api.js").Log} log */
const doubtfulRequests = (api, { enabled, texts }) => ({
  purpose: "The router learns most from these. They are not typical, so their labels do not count towards the live error.",
  ifEmpty: !enabled ? "The decision log is off, so no request comes here. Turn it on in the server's configuration."
    : texts === "none" ? "The log keeps no texts, so no request comes here. Have the server's configuration keep the doubtful ones."
      : "Nothing to review. Requests come here when they are ambiguous, out of scope, or routed with little certainty.",
  inOrder: false,
  async load() {
    const pages = await Promise.all([api.pages("changes", { status: "waiting", limit: kPage })(null),
      api.pages("decisions", { review: true, limit: kPage })(null)]);
    return { items: pages.flatMap((page) => page.items), unlisted: pages.some((page) => page.next !== null) ? null : 0 };
  },
  /** @param {string} id  @param {string | null} route */
  label: (id, route) => api.post("feedback", { id, route }),
});

/** A router of outcomes takes no labels, so it has only feedback to approve. */
const kWaitingOutcomes = {
  purpose: "Outcomes that you approve are exported for the next training.",
  ifEmpty: "No outcome waits for approval.",
};

/** @param {import("./api.js").Relayed} relayed */
function whereItWent({ upstream, model, reason, shadow }) {
  const why = reason.replaceAll("_", " ");
  if (!upstream) return `${shadow ? "would be refused" : "refused"} (${why})`;
  return [shadow ? "would go to " : "sent to ", name(model), " at ", name(upstream), ` (${why})`];
}

/** @param {Entry} feedback */
const meaningOf = ({ outcome, route }) => (outcome ? scored(outcome) : [name(route)]);

/** @param {Logged} decision */
const suggestionOf = ({ route, verdict, candidates }) => route ?? (verdict === "ambiguous" ? candidates[0].route : null);

/** @type {import("./main.js").View} */
export async function reviewView({ api, log, router, queue: wanted, link }) {
  /** @type {import("./api.js").LiveError} */
  let error = await api.get("live-error");
  const isSample = !router.outcomes && (wanted === null ? error.waiting > 0 : wanted === "sample");
  const source = { ...(isSample ? randomSample : doubtfulRequests)(api, log), ...(router.outcomes && kWaitingOutcomes) };
  const queue = workQueue({ ...source, draw: card, changed: () => measure().catch(complain) });
  const figures = h("div", {}, liveError(error, log));
  const retraining = h("div", { role: "status" });
  let turn = 0;

  async function measure() {
    const mine = ++turn;
    const answer = await api.get("live-error");
    if (mine === turn) fill(figures, liveError((error = answer), log));
  }

  /** @param {import("./api.js").Attempt} refit */
  function showRefit(refit) {
    keepingFocus(() => fill(retraining, attemptPanel("Retraining", refit, "Routing and labelling go on meanwhile.",
      button("×", () => keepingFocus(() => fill(retraining)), { className: "plain", ariaLabel: "Close this outcome" }))));
    if (refit.outcome === "running") return afterRefit(api, retraining, showRefit);
    if (refit.outcome !== "kept") return;
    queue.forgetUndos(); // undoing a label that it was fitted on would set the refit aside
    return measure();
  }

  async function retrain() {
    await queue.sent();
    await showRefit(await api.post("refit"));
  }

  /** @param {Logged} item  @param {string | null | undefined} route */
  function label(item, route) {
    if (route !== undefined) queue.settle(item, () => source.label(item.id, route), feedbackMessage, (entry) => api.undo(entry));
  }

  /** @param {Item} item  @returns {Action[]} */
  function actionsOf(item) {
    if ("number" in item) {
      const undo = (/** @type {Entry} */ entry) => api.undo(entry);
      return [
        ["a", "Approve", () => queue.settle(item, () => api.post(`changes/${item.number}/approve`),
          () => ["Approved as ", ...meaningOf(item), "."], undo)],
        ["d", "Decline", () => queue.settle(item, () => api.undo(item), () => "Declined.", undo)],
      ];
    }
    const skipping = `sample/${item.id}/skip`;
    return [
      ["a", ["Accept ", name(suggestionOf(item))], () => label(item, suggestionOf(item))],
      ["n", "No route", () => label(item, null)],
      ["/", "Another route…", async () => label(item, await pickRoute(api))],
      isSample ? ["s", "Skip", () => queue.settle(item, () => api.post(skipping), () => "Skipped.", () => api.send("DELETE", skipping))]
        : ["d", "Dismiss", () => queue.settle(item, () => api.post(`decisions/${item.id}/dismiss`), () => "Dismissed.")],
      ["e", "Erase…", () => eraseDecision(api, item.id, async () => {
        queue.forgetUndos(); // undoing would show what may have been erased
        queue.refresh();
        await queue.sent();
      })],
    ];
  }

  /** @param {Item} item  @param {boolean} isCurrent */
  function card(item, isCurrent) {
    const facts = "number" in item
      ? details(badge("Waits for approval", "waiting"), ["as ", ...meaningOf(item)],
        item.key && ["from ", name(item.key)], time(item.time))
      : details(item.verdict === "routed" && !isSample ? badge("Routed, but unsure", "doubt") : verdictBadge(item),
        item.declined !== undefined ? ["does not want ", name(item.declined)]
          : !isCurrent && item.candidates[0] && name(item.candidates[0].route),
        item.declined === undefined && item.certainty !== null && `certainty ${percent(item.certainty)}`,
        item.gateway && whereItWent(item.gateway),
        time(item.time), isSample && item.sample?.fit !== error.current.fit && "decided by an earlier router",
        isCurrent && item.request_id && ["request ", name(item.request_id)]);
    return [said(item), facts, isCurrent && [
      "candidates" in item && doubtNote(api, item),
      "candidates" in item && candidateList(item.candidates.slice(0, kMaxCandidates), (route) => label(item, route), true),
      h("div", { className: "row" }, actionsOf(item).map((action) => shortcut(...action)))]];
  }

  /** @type {Action[]} */
  const moves = isSample ? [] : [["j", "Next", () => queue.move(1)], ["k", "Previous", () => queue.move(-1)]];
  /** @type {Action[]} */
  const general = [["u", "Undo", queue.undo], ["r", "Refresh", queue.refresh]];
  const open = async (/** @type {boolean} */ sample) => {
    await queue.sent();
    location.hash = link("review", { queue: sample ? "sample" : "doubtful" });
  };

  /** @param {KeyboardEvent} event */
  function workOf({ key, repeat }) {
    const item = queue.item();
    const candidate = item && "candidates" in item && /^[1-9]$/.test(key) && item.candidates[Number(key) - 1];
    // A key held down must not label the whole queue.
    if (candidate) return repeat ? undefined : () => label(item, candidate.route);
    /** @type {Action[]} */
    const once = [...(item ? actionsOf(item) : []), ...general, ["q", "", () => open(!isSample)], ["s", "", () => queue.move(1)]];
    return [...moves, ...(repeat ? [] : once)].find((action) => action[0] === key)?.[2];
  }

  await queue.load();
  const controls = h("div", { className: "row" }, [...moves, ...general].map((action) => shortcut(...action)));
  if (router.outcomes) return { content: [heading("Review", queue.left, controls), quiet(source.purpose), queue.list], workOf };
  if (router.refit.outcome === "running") showRefit(router.refit);
  return {
    content: [
      heading("Review", button("Retrain", retrain, { className: "primary", id: "retrain" })), retraining,
      h("section", { className: "live", ariaLabel: "Live error" }, h("h2", {}, "Live error"), figures),
      h("div", { className: "heading queues" },
        h("div", { className: "tabs", role: "group", ariaLabel: "Queue", ariaKeyShortcuts: "q" }, h("kbd", {}, "q"),
          button("Random sample", () => open(true), { ariaPressed: String(isSample) }),
          button("Doubtful", () => open(false), { ariaPressed: String(!isSample) })),
        queue.left, controls),
      quiet(source.purpose), !isSample && lateWarnings(api), queue.list,
    ],
    workOf,
  };
}

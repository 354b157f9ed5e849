// Why the gateway confined a request, and the false matches that admins have cleared.
import { call } from "./api.js";
import { badge, button, clearNotices, details, empty, field, fill, h, handler, heading, messageOf, name,
  pager, pagesOf, percent, quiet, submit, tell, time, words } from "./dom.js";

/** @typedef {{restriction: string, cause: string, detail: string, part: string, begin: number, end: number,
 *   score: number, fingerprint: string, text?: string}} Match */

/** Outlives the view, so that a text is screened again once a match is cleared. */
let draft = "";

/** @type {Record<string, string>} */
const kUnreadable = {
  images: "An image cannot be read",
  media: "A file or a recording cannot be read",
  too_long: "Too long to be read",
  language: "In a language that the model does not read",
  router: "The router has lost the route, or too many of its examples",
};

/** @param {Match} match */
function reason({ cause, detail, score }) {
  if (cause === "route") return ["Like the route ", name(detail), `, at ${percent(score)}`];
  if (cause === "pattern") return ["Has the pattern ", name(detail)];
  if (cause === "conversation") return "An earlier request of the conversation matched";
  return kUnreadable[detail] ?? detail;
}

/** @type {import("./main.js").View} */
export async function restrictionsView({ refresh, log }) {
  const none = (/** @type {string} */ why) => ({ content: [heading("Restrictions"), empty(why)] });
  const state = await call("GET", "screen/cleared").catch(messageOf);
  if (typeof state === "string") return none(`There are none to show: ${state}`);
  if (state.restrictions.length === 0) return none("The gateway has no restrictive route, so it confines nothing.");
  const cleared = new Set(state.cleared.map((/** @type {Match} */ one) => one.fingerprint));

  /** @param {string[]} fingerprints */
  async function restore(fingerprints) {
    for (const one of fingerprints) await call("DELETE", `screen/cleared/${one}`);
    await refresh();
    tell("That text is confined again.");
  }

  /** @param {string[]} fingerprints */
  async function clear(fingerprints) {
    await call("POST", "screen/cleared", {}, { fingerprints });
    await refresh();
    tell(`Cleared ${fingerprints.length === 1 ? "the match" : `${fingerprints.length} matches`}. ` +
      "The same text may now go to any upstream.", () => restore(fingerprints));
  }

  /** @param {Match[]} matches */
  function matchList(matches) {
    const open = [...new Set(matches.map((one) => one.fingerprint).filter((one) => one && !cleared.has(one)))];
    return [
      h("ul", { className: "list" }, matches.map((match) => h("li", {},
        h("div", {}, h("div", {}, reason(match), " ", cleared.has(match.fingerprint) && badge("Cleared", "good")),
          match.text && h("blockquote", {}, words(match.text)),
          details(match.part && name(match.part), match.end > 0 && `bytes ${match.begin} to ${match.end}`,
            ["restriction ", name(match.restriction)], match.fingerprint && name(match.fingerprint))),
        open.includes(match.fingerprint) && button("Clear", () => clear([match.fingerprint]),
          { className: "small", ariaLabel: `Clear ${match.fingerprint}` })))),
      open.length > 1 && button(`Clear all ${open.length}`, () => clear(open), { className: "small" }),
    ];
  }

  /** @type {HTMLTextAreaElement} */
  const text = h("textarea", { rows: 4, required: true, dir: "auto", value: draft, className: "start",
    oninput: () => (draft = text.value) });
  const result = h("div", { role: "status" });
  async function screen() {
    const { confined, matches } = await call("POST", "screen", {}, { text: draft });
    fill(result, h("p", { className: "outcome" },
      confined.length > 0 ? badge("Confined", "doubt") : badge("Passes", "good")), matches.length > 0 && matchList(matches));
  }
  if (draft) await screen();

  const recent = h("ol", { className: "list", ariaLabel: "Confined requests, newest first" });
  const recentPages = pager(recent, (/** @type {any} */ { id, time: when, gateway }) => h("li", {},
    h("div", {}, details(time(when), name(id),
      gateway.upstream ? ["went to ", name(`${gateway.upstream}/${gateway.model}`)] : ["refused: ", name(gateway.reason)]),
    matchList(gateway.matches))));
  await recentPages.load(async (after) => {
    const page = await call("GET", "decisions", { router: state.router, confined: true, limit: 20, after });
    return { items: page.decisions, next: page.next };
  }, log.enabled ? "No request has been confined lately." : "The decision log is off.");

  const list = h("ul", { className: "list", ariaLabel: "Cleared matches" });
  const clearedPages = pager(list, (/** @type {any} */ { fingerprint, time: when, key }) => h("li", {},
    h("div", {}, name(fingerprint), details(time(when), key && ["by ", name(key)])),
    button("Confine again", () => restore([fingerprint]), { className: "small", ariaLabel: `Confine ${fingerprint} again` })));
  await clearedPages.load(pagesOf(state.cleared), "No match has been cleared.");

  return {
    content: [
      heading("Restrictions"),
      h("form", { className: "row", onsubmit: handler(() => {
        clearNotices();
        return screen();
      }) }, field("A text, or a request's JSON body", text), submit("Screen")),
      quiet("It is not stored, and goes to no upstream."), result,
      h("div", { className: "history" }, h("h2", {}, "Confined lately")),
      quiet("Their texts are not kept. Clear a match only if you know what stood there; paste it above to see."),
      recent, recentPages.footer,
      h("div", { className: "history" }, h("h2", {}, "Cleared")), list, clearedPages.footer,
    ],
  };
}

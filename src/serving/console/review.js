import { candidateList, kDoubts, pickRoute, said, feedbackMessage, verdictBadge } from "./decision.js";
import { badge, button, complain, count, details, empty, fill, h, heading, name, percent, tell, time } from "./dom.js";
import { eraseDecision } from "./erasing.js";
import { lateWarnings } from "./scores.js";

/** @typedef {import("./api.js").Entry} Entry */
/** @typedef {import("./api.js").Logged} Logged */
/** @typedef {Entry | Logged} Item  Feedback that waits, or a doubtful request. */

const kPage = 50;
const kMaxCandidates = 9;

/** @param {Item} item */
const idOf = (item) => ("number" in item ? item.number : item.id);

/** @param {import("./api.js").Log} log */
function whyEmpty({ enabled, texts }) {
  if (!enabled) return "The decision log is off, so no request comes here. Turn it on in the server's configuration.";
  if (texts === "none") return "The log keeps no texts, so no request comes here. Have the server's configuration keep the doubtful ones.";
  return "Nothing to review. Requests come here when they are ambiguous, out of scope, or routed with little certainty.";
}

/** @param {import("./api.js").Relayed} relayed */
function whereItWent({ upstream, model, reason, shadow }) {
  const why = reason.replaceAll("_", " ");
  if (!upstream) return `${shadow ? "would be refused" : "refused"} (${why})`;
  return [shadow ? "would go to " : "sent to ", name(model), " at ", name(upstream), ` (${why})`];
}

/** @param {string} key  @param {string} label  @param {() => unknown} work */
const shortcut = (key, label, work) => button([h("kbd", {}, key), label], work, { ariaKeyShortcuts: key });

/** @type {import("./main.js").View} */
export async function reviewView({ api, log }) {
  /** @type {Item[]} */
  let items = [];
  let current = 0;
  let hasMore = false;
  /**
   * What the user has settled, for undoing.
   * @type {{item: Item, index: number, entry?: Entry}[]}
   */
  const settled = [];
  /** Calls go one after another, in the order of the keys, while the list moves on at once. */
  let calls = Promise.resolve();
  /** @param {() => Promise<void>} work */
  const enqueue = (work) => void (calls = calls.then(work).catch(complain));
  /** The ids of what is settled here and not yet on the server, which a refresh must not bring back. */
  const unsent = new Set();
  const list = h("div");
  const left = h("span", { className: "quiet" });

  async function load() {
    const pages = await Promise.all([api.pages("changes", { status: "waiting", limit: kPage })(null),
      api.pages("decisions", { review: true, limit: kPage })(null)]);
    items = pages.flatMap((page) => page.items).filter((item) => !unsent.has(idOf(item)));
    hasMore = pages.some((page) => page.next !== null);
    select(0);
  }

  /** @param {Item} item  @param {number} index */
  function putBack(item, index) {
    items.splice(index, 0, item);
    select(index);
  }

  /** @param {Item} item  @param {() => Promise<Entry>} send  @param {(entry: Entry) => import("./dom.js").Content} report */
  function settle(item, send, report) {
    const index = items.indexOf(item);
    if (index < 0) return;
    items.splice(index, 1);
    unsent.add(idOf(item));
    select(index);
    enqueue(async () => {
      unsent.delete(idOf(item));
      const answer = await send().catch((error) => {
        putBack(item, index);
        throw error;
      });
      settled.push({ item, index, entry: "number" in answer ? answer : undefined });
      tell(report(answer), undo);
      if (items.length === 0) await load();
    });
  }

  const undo = () => enqueue(async () => {
    const last = settled.at(-1);
    if (!last) return tell("Nothing to undo here. Earlier changes are under Changes.");
    if (last.entry) await api.undo(last.entry);
    settled.pop();
    putBack(last.item, last.index);
    tell("Undone.");
  });

  /** @param {Logged} item  @param {string | null | undefined} route */
  function correct(item, route) {
    if (route !== undefined) settle(item, () => api.post("feedback", { id: item.id, route }), feedbackMessage);
  }

  /** @param {Item} item  @returns {[key: string, label: string, work: () => unknown][]} */
  function actionsOf(item) {
    if ("number" in item) {
      return [
        ["a", "Approve", () => settle(item, () => api.post(`changes/${item.number}/approve`),
          () => ["Approved as ", name(item.route), "."])],
        ["d", "Decline", () => settle(item, () => api.undo(item), () => "Declined.")],
      ];
    }
    return [
      ["n", "No route", () => correct(item, null)],
      ["/", "Another route…", async () => correct(item, await pickRoute(api))],
      ["d", "Dismiss", () => settle(item, () => api.post(`decisions/${item.id}/dismiss`), () => "Dismissed.")],
      ["e", "Erase…", () => eraseDecision(api, item.id, async () => {
        settled.length = 0; // undoing would show what may have been erased
        await load();
      })],
    ];
  }

  /** @param {Item} item  @param {number} index */
  function card(item, index) {
    const facts = "number" in item
      ? details(badge("Waits for approval", "waiting"), ["as ", name(item.route)],
        item.key && ["from ", name(item.key)], time(item.time))
      : details(item.verdict === "routed" ? badge("Routed, but unsure", "doubt") : verdictBadge(item),
        item.declined !== undefined ? ["does not want ", name(item.declined)]
          : index !== current && item.candidates[0] && name(item.candidates[0].route),
        item.declined === undefined && item.certainty !== null && `certainty ${percent(item.certainty)}`,
        item.gateway && whereItWent(item.gateway),
        time(item.time), index === current && item.request_id && ["request ", name(item.request_id)]);
    if (index !== current) return h("li", { onclick: () => select(index) }, said(item), facts);
    return h("li", { ariaCurrent: "true", tabIndex: 0 }, said(item), facts,
      "doubt" in item && item.doubt && h("p", { className: "quiet" }, kDoubts[item.doubt]),
      "candidates" in item &&
        candidateList(item.candidates.slice(0, kMaxCandidates), (route) => correct(item, route), true),
      h("div", { className: "row" }, actionsOf(item).map((action) => shortcut(...action))));
  }

  /** @param {number} index */
  function select(index) {
    current = Math.max(0, Math.min(index, items.length - 1));
    const cards = items.map(card);
    fill(left, items.length > 0 && `${count(items.length)}${hasMore ? "+" : ""} left`);
    fill(list, items.length > 0 ? h("ul", { className: "queue", ariaLabel: "To review" }, cards)
      : empty(hasMore ? "Loading more…" : whyEmpty(log)));
    if (!list.isConnected) return;
    cards[current]?.focus({ preventScroll: true });
    cards[current]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {KeyboardEvent} event */
  function workOf({ key, repeat }) {
    if (key === "j" || key === "k") return () => select(current + (key === "j" ? 1 : -1));
    if (repeat) return undefined; // a key held down must not label the whole queue
    if (key === "u") return undo;
    if (key === "r") return () => enqueue(load);
    const item = items.at(current);
    if (!item) return undefined;
    const candidate = "candidates" in item && /^[1-9]$/.test(key) && item.candidates[Number(key) - 1];
    if (candidate) return () => correct(item, candidate.route);
    return actionsOf(item).find((action) => action[0] === key)?.[2];
  }

  await load();
  return {
    content: [
      heading("Review", left, h("div", { className: "row" },
        shortcut("j", "Next", () => select(current + 1)), shortcut("k", "Previous", () => select(current - 1)),
        shortcut("u", "Undo", undo), shortcut("r", "Refresh", () => enqueue(load)))),
      lateWarnings(api), list,
    ],
    workOf,
  };
}

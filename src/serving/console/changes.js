import { afterRefit, attemptPanel } from "./attempts.js";
import { said, scored } from "./decision.js";
import { ask, badge, button, complain, counted, details, h, heading, name, pager, tell, time } from "./dom.js";
import { eraseText } from "./erasing.js";

/** @typedef {import("./api.js").Entry} Entry */

/** @type {Record<string, [label: string, tone: string, ifNone: string]>} */
const kStatuses = {
  "": ["Everything", "", "Nothing has changed yet. Corrections, and changes to routes and examples, are listed here."],
  applied: ["In force", "good", "No change is in force."],
  waiting: ["Waits for approval", "waiting", "No feedback waits for approval."],
  set_aside: ["Set aside", "doubt", "Nothing is set aside. That happens to a change that no longer fits a new router file."],
  undone: ["Undone", "neutral", "Nothing has been undone."],
  erased: ["Erased", "neutral", "No text has been erased."],
};
const kWithoutUndo = ["freeze", "thaw", "erase", "rename"];
const kPage = 100;

let status = "";

/**
 * A pager's source. The API lists oldest first, so this asks for ever longer stretches back from the end
 * until it has a page, and a long history costs no more than a short one.
 * @param {import("./api.js").Api} api
 * @param {number} recent  The number of an entry near the end.
 */
const newestFirst = (api, recent) => async (/** @type {number | null} */ before) => {
  const source = api.pages("changes", { status, limit: kPage });
  /** @type {Entry[]} */
  let found = [];
  let start = before ?? recent;
  let end = before ?? Infinity;
  for (let reach = kPage + 1; end > 1 && found.length <= kPage; reach *= 4) {
    start = Math.max(0, start - reach);
    const stretch = [];
    for (let after = start; after !== null && after < end;) {
      const page = await source(after);
      stretch.push(...page.items.filter((/** @type {Entry} */ entry) => entry.number < end));
      after = page.next;
    }
    found = stretch.concat(found);
    end = start + 1;
  }
  const items = found.slice(-kPage).reverse();
  return { items, next: found.length > kPage ? items[kPage - 1].number : null };
};

/** @param {Entry} entry */
function describe({ kind, route, entries, back_to, outcome }) {
  const all = entries ?? [];
  const numbers = all.length > 5 ? counted(all.length, "change") : all.map((number) => `#${number}`).join(", ");
  return {
    example: ["Example of ", name(route)],
    outcome: outcome ? ["Outcome: ", ...scored(outcome)] : "An outcome",
    remove_example: "Removed an example",
    route: ["Added or changed the route ", name(route)],
    remove_route: ["Removed the route ", name(route)],
    switch_off: ["Switched off ", name(route)],
    switch_on: ["Switched on ", name(route)],
    approve: `Approved ${numbers}`,
    undo: `Undid ${numbers}`,
    rollback: ["Rolled back to version ", name(back_to ?? ""), ", and froze learning"],
    freeze: "Froze learning",
    thaw: "Thawed learning",
    refit: "Refitted the router",
    erase: "Erased a text",
    rename: "Followed a router file in which routes were renamed",
  }[kind] ?? kind;
}

/** @type {import("./main.js").View} */
export async function changesView({ api, router, refresh }) {
  const [file, lastApplied] = router.version.split(".");

  /** @param {string} path  @param {string} message */
  async function change(path, message) {
    await api.post(path);
    await refresh();
    tell(message);
  }

  /** @param {string} point  @param {string | null} version */
  async function rollBack(point, version) {
    const done = await ask(`Roll back to ${point}?`,
      h("p", {}, "Every later change stops counting at once, but routes that are switched off stay off. " +
        "Learning is frozen until you thaw it."),
      "Roll back", () => api.post("rollback", { version }));
    if (!done) return;
    await refresh();
    tell(`Rolled back to ${point}. Learning is frozen.`);
  }

  /** @param {Entry} entry */
  function row(entry) {
    const { number, status: state } = entry;
    /** @param {string} label  @param {() => unknown} work */
    const action = (label, work) => button(label, work, { className: "small", ariaLabel: `${label} #${number}` });
    return h("li", { id: `change-${number}`, tabIndex: -1, className: state === "undone" ? "past" : "" },
      h("span", { className: "number" }, `#${number}`),
      h("div", {}, h("div", {}, describe(entry), " ", state !== "applied" && badge(kStatuses[state][0], kStatuses[state][1])),
        entry.text && h("blockquote", {}, said(entry)), entry.reason && h("p", { className: "flaw" }, entry.reason),
        details(time(entry.time), entry.key && ["by ", name(entry.key)])),
      state === "waiting" && [action("Approve", () => change(`changes/${number}/approve`, `Approved #${number}.`)),
        action("Decline", () => change(`changes/${number}/undo`, `Declined #${number}.`))],
      (state === "applied" || state === "set_aside") && !kWithoutUndo.includes(entry.kind) &&
        action("Undo", () => change(`changes/${number}/undo`, `Undid #${number}.`)),
      state === "applied" && number < Number(lastApplied) && button("Roll back…", () => rollBack(`#${number}`, entry.version),
        { className: "small", ariaLabel: `Roll back to #${number}` }));
  }

  const list = h("ol", { className: "list", ariaLabel: "History, newest first" });
  const pages = pager(list, row);
  await pages.load(newestFirst(api, Number(lastApplied)), kStatuses[status][2]);

  const statuses = h("select", { id: "statuses", onchange: () => {
    status = statuses.value;
    refresh();
  } }, Object.entries(kStatuses).map(([value, [label]]) => h("option", { value, selected: value === status }, label)));

  if (router.refit.outcome === "running") {
    afterRefit(api, list, async ({ message }) => {
      await refresh();
      tell(`The refit has ended: ${message}`);
    });
  }

  const reload = button("Reload", async () => {
    const { outcome, message } = await api.post("reload");
    await refresh();
    (outcome === "refused" ? complain : tell)(`Reload ${outcome}: ${message}`);
  }, { id: "reload" });
  const freeze = router.frozen ? button("Thaw learning", () => change("thaw", "Learning goes on."), { id: "freeze" })
    : button("Freeze learning", () => change("freeze", "Learning is frozen."), { id: "freeze" });

  return {
    content: [
      heading("Changes", router.frozen ? badge("Frozen", "doubt") : badge("Learning", "good"),
        h("div", { className: "row" }, button("Erase a text…", () => eraseText(api, refresh), { id: "erase" }), freeze)),
      details(["version ", name(router.version)], ["method ", name(router.method)], ["model ", name(router.model)],
        counted(router.routes, "route"), counted(router.examples, "example"),
        router.needs_approval && "feedback waits for approval"),
      h("div", { className: "columns panels" },
        attemptPanel("Last reload", router.reload, "Reads the router file again, and refuses one that does worse.", reload),
        attemptPanel("Last refit", router.refit, "Fits the router on all that it has learned, and keeps it if it is no worse.",
          button("Refit", () => change("refit", "The refit has started. Routing goes on meanwhile."), { id: "refit" }))),
      h("div", { className: "heading history" }, h("h2", {}, "History"),
        h("div", { className: "row" }, h("label", { className: "quiet" }, "Show ", statuses),
          lastApplied !== "0" && button("Roll back all…", () => rollBack("the router file", `${file}.0`)))),
      list, pages.footer,
    ],
  };
}

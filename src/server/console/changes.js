import { said } from "./decision.js";
import { ask, badge, button, complain, counted, details, h, heading, name, pager, pagesOf, percent,
  quiet, tell, time } from "./dom.js";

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
/** @type {Record<string, [label: string, tone: string]>} */
const kOutcomes = {
  none: ["None yet", "neutral"],
  running: ["Running", "waiting"],
  kept: ["Kept", "good"],
  refused: ["Refused", "bad"],
  unchanged: ["Unchanged", "neutral"],
};
const kUndoable = ["example", "remove_example", "route", "remove_route", "switch_off", "switch_on"];

let status = "";

/** @param {Entry} entry */
function describe({ kind, route, entries }) {
  const all = entries ?? [];
  const numbers = all.length > 5 ? counted(all.length, "change") : all.map((number) => `#${number}`).join(", ");
  return {
    example: ["Example of ", name(route)],
    remove_example: "Removed an example",
    route: ["Added or changed the route ", name(route)],
    remove_route: ["Removed the route ", name(route)],
    switch_off: ["Switched off ", name(route)],
    switch_on: ["Switched on ", name(route)],
    approve: `Approved ${numbers}`,
    undo: `Undid ${numbers}`,
    rollback: "Rolled back, and froze learning",
    freeze: "Froze learning",
    thaw: "Thawed learning",
    refit: "Refitted the router",
    erase: "Erased a text",
  }[kind] ?? kind;
}

/** @param {string} title  @param {import("./api.js").Attempt} attempt  @param {string} purpose  @param {Node} start */
function attemptPanel(title, { outcome, time: when, message, before, after }, purpose, start) {
  return h("section", { className: "panel", ariaLabel: title },
    h("div", { className: "heading" }, h("h2", {}, title), badge(...kOutcomes[outcome]), start),
    message ? h("p", {}, message) : quiet(purpose),
    details(outcome !== "none" && when && time(when),
      before !== null && after !== null && `accuracy ${percent(before)} → ${percent(after)}`));
}

/** @type {import("./main.js").View} */
export async function changesView({ api, router, refresh }) {
  /** @param {string} path  @param {string} message */
  async function change(path, message) {
    await api.post(path);
    await refresh();
    tell(message);
  }

  /** @param {Entry} entry */
  async function rollBack({ number, version }) {
    const done = await ask(`Roll back to #${number}?`,
      h("p", {}, "Every later change stops counting at once, and learning is frozen until you thaw it."),
      "Roll back", () => api.post("rollback", { version }));
    if (!done) return;
    await refresh();
    tell(`Rolled back to #${number}. Learning is frozen.`);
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
      (state === "applied" || state === "set_aside") && kUndoable.includes(entry.kind) &&
        action("Undo", () => change(`changes/${number}/undo`, `Undid #${number}.`)),
      state === "applied" && entry.version && entry.version !== router.version && action("Roll back to", () => rollBack(entry)));
  }

  const list = h("ol", { className: "list", ariaLabel: "History, newest first" });
  const pages = pager(list, row);
  const source = api.pages("changes", { status, limit: 1000 });
  let page = await source(null);
  const entries = page.items;
  while (page.next !== null) {
    page = await source(page.next);
    entries.push(...page.items);
  }
  await pages.load(pagesOf(entries.reverse()), kStatuses[status][2]);

  const statuses = h("select", { id: "statuses", onchange: () => {
    status = statuses.value;
    refresh();
  } }, Object.entries(kStatuses).map(([value, [label]]) => h("option", { value, selected: value === status }, label)));

  async function watchRefit() {
    if (!list.isConnected) return;
    const { routers } = await api.get("routers");
    const { refit } = routers.find((/** @type {typeof router} */ other) => other.name === router.name);
    if (refit.outcome === "running") return void setTimeout(() => watchRefit().catch(complain), 1000);
    await refresh();
    tell(`The refit has ended: ${refit.message}`);
  }
  if (router.refit.outcome === "running") setTimeout(() => watchRefit().catch(complain), 500);

  const reload = button("Reload", async () => {
    const { outcome, message } = await api.post("reload");
    await refresh();
    (outcome === "refused" ? complain : tell)(`Reload ${outcome}${message ? `: ${message}` : "."}`);
  }, { id: "reload" });
  const freeze = router.frozen ? button("Thaw learning", () => change("thaw", "Learning goes on."), { id: "freeze" })
    : button("Freeze learning", () => change("freeze", "Learning is frozen."), { id: "freeze" });

  return {
    content: [
      heading("Changes", router.frozen ? badge("Frozen", "doubt") : badge("Learning", "good"), freeze),
      details(["version ", name(router.version)], ["method ", name(router.method)], ["model ", name(router.model)],
        counted(router.routes, "route"), counted(router.examples, "example"),
        router.needs_approval && "feedback waits for approval"),
      h("div", { className: "columns panels" },
        attemptPanel("Last reload", router.reload, "Reads the router file again, and refuses one that does worse.", reload),
        attemptPanel("Last refit", router.refit, "Fits the router on all that it has learned, and keeps it if it is no worse.",
          button("Refit", () => change("refit", "The refit has started. Routing goes on meanwhile."), { id: "refit" }))),
      h("div", { className: "heading history" }, h("h2", {}, "History"),
        h("label", { className: "quiet" }, "Show ", statuses)),
      list, pages.footer,
    ],
  };
}

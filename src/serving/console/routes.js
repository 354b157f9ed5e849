// The table of routes.
import { routePath } from "./api.js";
import { ask, button, complain, count, counted, details, field, fill, h, heading, headlines, name, pager, pagesOf, percent,
  tell } from "./dom.js";
import { liveError } from "./live.js";
import { scoresPanel, trafficWarnings } from "./scores.js";

/** @typedef {{routed: number, ambiguous: number, out_of_scope: number, declined: number}} Traffic */
/** @typedef {import("./api.js").Route & Traffic & {corrected_to: number, corrected_from: number,
 *   problems: string[]}} Row */

/** @type {[label: string, hours: number][]} */
const kPeriods = [["The last hour", 1], ["The last day", 24], ["The last week", 168], ["All that is logged", 0]];
const kNames = new Intl.Collator(undefined, { numeric: true });

/** @type {Record<string, (a: Row, b: Row) => number>} Each puts first what is most worth a look. */
const kOrders = {
  Route: (a, b) => kNames.compare(a.name, b.name),
  On: (a, b) => Number(a.enabled) - Number(b.enabled),
  Examples: (a, b) => b.examples - a.examples,
  Routed: (a, b) => b.routed - a.routed,
  Ambiguous: (a, b) => b.ambiguous - a.ambiguous,
  Corrected: (a, b) => b.corrected_from - a.corrected_from,
  Problems: (a, b) => b.problems.length - a.problems.length,
};
/** @type {Record<string, string>} */
const kColumnClasses = { Examples: "number", Routed: "number", Ambiguous: "number wide", Corrected: "number wide", Problems: "wide" };

/** Outlives the view, so that it is as it was left on the way back from a route. */
const chosen = { filter: "", order: "Route", reversed: false, period: 1 };

/**
 * @param {import("./api.js").Api} api
 * @returns {Promise<{rows: Row[], total: Traffic, feedback: import("./api.js").Counts, problems: string[], period: string}>}
 */
export async function loadRoutes(api) {
  const [period, hours] = kPeriods[chosen.period];
  const since = hours ? new Date(Date.now() - hours * 3600e3).toISOString() : null;
  const [routes, stats] = await Promise.all([api.routes(), api.get("stats", { since })]);
  const byName = new Map(stats.routes.map((/** @type {Row} */ row) => [row.name, row]));
  const idle = { routed: 0, ambiguous: 0, out_of_scope: 0, declined: 0, corrected_to: 0, corrected_from: 0, problems: [] };
  const rows = routes.map((route) => ({ ...idle, ...byName.get(route.name), ...route }));
  return { rows, total: stats.total, feedback: stats.feedback, problems: stats.problems, period: period.toLowerCase() };
}

/** @param {import("./api.js").Api} api  @param {Row} route  @param {() => void} redraw  Draws its problems again. */
export function routeSwitch(api, route, redraw) {
  const control = button(null, async () => {
    await api.post(`${routePath(route.name)}/${route.enabled ? "disable" : "enable"}`);
    route.enabled = !route.enabled;
    control.ariaChecked = String(route.enabled);
    tell([name(route.name), route.enabled ? " is switched on." : " is switched off, and gets no requests."]);
    // Not waited for, so that it can be switched back at once.
    const { enabled } = route;
    loadRoutes(api).then(({ rows }) => {
      const now = rows.find((row) => row.name === route.name);
      if (now?.enabled !== enabled || route.enabled !== enabled) return;
      route.problems = now.problems;
      redraw();
    }, complain);
  }, { role: "switch", ariaChecked: String(route.enabled), ariaLabel: route.name });
  return control;
}

/** @param {import("./main.js").Context} context  @param {Row[]} rows */
async function addRoute({ api, link }, rows) {
  const [route, description, parent, target] = [true, false, false, false].map((required) =>
    h("input", { required, dir: "auto", autocomplete: "off" }));
  const examples = h("textarea", { rows: 5, dir: "auto", required: true });
  const added = await ask("Add a route", [
    field("Name", route), field("Examples, one on each line", examples), field("Description (optional)", description),
    h("div", { className: "row" }, field("Parent (optional)", parent), field("Target (optional)", target)),
  ], "Add", async () => {
    const wanted = route.value.trim();
    if (!wanted) throw new Error("Give the route a name.");
    if (rows.some((row) => row.name === wanted)) throw new Error("There is a route of this name. Open it to add examples.");
    await api.send("PUT", routePath(wanted), {
      examples: examples.value.split("\n").map((line) => line.trim()).filter(Boolean),
      description: description.value.trim() || undefined,
      parent: parent.value.trim() || undefined,
      target: target.value.trim() || undefined,
    });
    return wanted;
  });
  if (added) location.hash = link("routes", { route: added });
}

/** @param {Row} route */
export const problemsOf = (route) => route.problems.map((problem) => h("p", { className: "flaw" }, problem));

/** @type {import("./main.js").View} */
export async function routesView(context) {
  const { api, link, log, refresh, router } = context;
  const [{ rows, total, feedback, problems, period }, error] = await Promise.all([loadRoutes(api), api.get("live-error")]);
  const body = h("tbody");
  const pages = pager(body, (/** @type {Row} */ row) => {
    const [below, beside] = [h("div", { className: "narrow" }), h("td", { className: "wide" })];
    const drawProblems = () => [below, beside].forEach((place) => fill(place, problemsOf(row)));
    drawProblems();
    return h("tr", {},
      h("th", { scope: "row" }, h("a", { href: link("routes", { route: row.name }) }, name(row.name)),
        row.parent && details(["in ", name(row.parent)]), below),
      h("td", {}, routeSwitch(api, row, drawProblems)),
      [row.examples, row.routed, row.ambiguous, row.corrected_from].map((n, i) =>
        h("td", { className: `number ${i > 1 ? "wide" : ""} ${n ? "" : "quiet"}` }, count(n))),
      beside);
  });
  const found = h("span", { className: "quiet", role: "status" });
  const headers = Object.keys(kOrders).map((order) =>
    h("th", { scope: "col", className: kColumnClasses[order] ?? "" }, button(order, () => {
      Object.assign(chosen, { order, reversed: chosen.order === order && !chosen.reversed });
      return update();
    }, { className: "plain" })));

  function update() {
    const wanted = chosen.filter.trim().toLowerCase();
    const compare = kOrders[chosen.order];
    const shown = rows
      .filter((row) => [row.name, row.parent, row.target].some((text) => text?.toLowerCase().includes(wanted)))
      .sort((a, b) => (chosen.reversed ? compare(b, a) : compare(a, b)));
    const ascending = ["Route", "On"].includes(chosen.order) !== chosen.reversed;
    for (const header of headers) {
      header.ariaSort = header.textContent !== chosen.order ? null : ascending ? "ascending" : "descending";
    }
    fill(found, (wanted ? `${count(shown.length)} of ` : "") + counted(rows.length, "route"));
    return pages.load(pagesOf(shown), "No route has that in its name, parent or target. Try a shorter filter.");
  }

  const filter = h("input", { type: "search", dir: "auto", value: chosen.filter, className: "start", oninput: () => {
    chosen.filter = filter.value;
    update();
  } });
  const periods = h("select", { id: "period", onchange: () => {
    chosen.period = periods.selectedIndex;
    refresh();
  } }, kPeriods.map(([label], i) => h("option", { selected: i === chosen.period }, label)));
  const requests = total.routed + total.ambiguous + total.out_of_scope;
  /** @param {string} term  @param {number} n  @returns {[string, string, string]} */
  const share = (term, n, more = "") => [term, requests ? percent(n / requests) : "–", counted(n, "request") + more];

  await update();
  return {
    content: [
      heading("Routes", found, !router.outcomes && button("Add a route…", () => addRoute(context, rows))),
      trafficWarnings(problems, period, link("review", { queue: "doubtful" })),
      !router.outcomes && h("section", { className: "live", ariaLabel: "Live error" },
        h("div", { className: "heading" }, h("h2", {}, "Live error"),
          error.waiting > 0 && h("a", { href: link("review", { queue: "sample" }) }, `Label ${counted(error.waiting, "request")}`)),
        liveError(error, log)),
      !router.outcomes && scoresPanel(router.check, feedback, period),
      h("h2", { className: "minor" }, "Traffic"),
      headlines([["Requests", count(requests), log.enabled ? `in ${period}` : "the decision log is off"],
        share("Routed", total.routed), share("Ambiguous", total.ambiguous),
        share("Out of scope", total.out_of_scope, total.declined ? `; ${count(total.declined)} declined a route` : "")]),
      h("div", { className: "row" }, field("Filter", filter), field("Traffic of", periods)),
      h("table", { ariaLabel: "Routes" }, h("thead", {}, h("tr", {}, headers)), body),
      pages.footer,
    ],
  };
}

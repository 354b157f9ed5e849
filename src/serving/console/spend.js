// What the gateway has spent, and what the router has saved.
import { badge, code, count, counted, details, empty, h, heading, headlines, name, pager, pagesOf, percent, quiet,
  time } from "./dom.js";

/** @typedef {{amount: number, share: number | null, requests: number, routed_cost: number, baseline_cost: number,
 *   cache_loss: number}} Saving */
/** @typedef {{name: string, requests: number, cost: number | null, unpriced_requests: number, estimated_requests: number,
 *   estimated_cost: number, input_tokens: number, cached_tokens: number, output_tokens: number,
 *   estimated_saving: Saving | null, shadow_saving: Saving | null}} Totals */
/** @typedef {[term: string, value: import("./dom.js").Content, note: import("./dom.js").Content]} Figure */
/** @typedef {[label: string, classes: string, draw: (row: Totals) => import("./dom.js").Content]} Column */

/** @type {[label: string, days: number][]} The server counts by whole days in UTC. */
const kPeriods = [["Today, in UTC", 1], ["The last 7 days", 7], ["The last 30 days", 30], ["All that is kept", 0]];
const kCents = new Intl.NumberFormat("en", { style: "currency", currency: "USD" });
const kFractions = new Intl.NumberFormat("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });
const kTokens = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

let period = 2;

/** @param {number} amount  A small one must not look like nothing. */
function dollars(amount) {
  const size = Math.abs(amount);
  if (size > 0 && size < 0.0001) return amount > 0 ? "<$0.0001" : ">-$0.0001";
  return (size >= 1 ? kCents : kFractions).format(amount);
}

/** @param {string} term  @param {Saving | null} saving  @param {import("./dom.js").Content} baseline  @returns {Figure[]} */
const savingFigure = (term, saving, baseline) => (saving ? [[term, dollars(saving.amount),
  h("span", {}, saving.share !== null && `${percent(saving.share)} of `, `the ${dollars(saving.baseline_cost)} that `,
    counted(saving.requests, "request"), baseline)]] : []);

/** @param {Totals} total  @param {string[]} best */
function figures(total, best) {
  const { requests, cost, unpriced_requests: unpriced, estimated_requests: estimated } = total;
  const atBest = best.flatMap((model, i) => [i === 0 ? " would have cost with " : " or ", name(model)]);
  return headlines([
    ["Spent", cost === null ? "Unknown" : dollars(cost),
      cost === null ? "no model has a price" : `on ${counted(requests - unpriced, "request")}`],
    ...savingFigure("Estimated saving", total.estimated_saving, atBest),
    ...savingFigure("Would have saved, estimated", total.shadow_saving, " cost in shadow mode"),
    ["Spend that is estimated", cost === null ? "–" : dollars(total.estimated_cost),
      estimated === 0 ? "every reply reported its tokens" : `${counted(estimated, "request")} got no count of tokens`]]);
}

/** @param {Totals} total */
function notes({ estimated_saving: live, shadow_saving: shadow, cost }) {
  if (!live && !shadow) {
    return cost !== null && quiet("No saving is shown. That takes requests for ", code("auto"), " and a best model with a " +
      "price, which is the router's if it was trained on outcomes, or else the gateway's ", code("best_model"), ".");
  }
  const lost = (live?.cache_loss ?? 0) + (shadow?.cache_loss ?? 0);
  return quiet("A saving is an estimate: it prices the same tokens at another model, which might have written more or less. " +
    "It says nothing of the answers' quality.",
  lost > 0 && ` It allows for ${dollars(lost)} that changes of model lose in prompt caches.`);
}

/** @param {Totals} row */
const spent = ({ cost, unpriced_requests: unpriced }) => (cost === null ? badge("No price", "doubt")
  : [dollars(cost), unpriced > 0 && h("p", { className: "flaw" }, `+ ${count(unpriced)} unpriced`)]);

/** @param {Totals} total  @returns {Column[]} */
function columnsFor(total) {
  /** @param {string} label  @param {"estimated_saving" | "shadow_saving"} kind  @returns {Column[]} */
  const saved = (label, kind) => (total[kind] ? [[label, "", (row) => (row[kind] ? dollars(row[kind].amount) : "–")]] : []);
  return [["Requests", "wide", (row) => count(row.requests)],
    ["Tokens in", "wide", (row) => kTokens.format(row.input_tokens)],
    ["Cached", "wide", (row) => (row.input_tokens ? percent(row.cached_tokens / row.input_tokens) : "–")],
    ["Tokens out", "wide", (row) => kTokens.format(row.output_tokens)],
    ["Spent", "", spent], ...saved("Saved (est.)", "estimated_saving"), ...saved("Would save (est.)", "shadow_saving")];
}

/** @param {string} what  @param {string} nameless  @param {Totals[]} rows  @param {Column[]} columns */
async function breakdown(what, nameless, rows, columns) {
  const body = h("tbody");
  const pages = pager(body, (/** @type {Totals} */ row) => h("tr", {},
    h("th", { scope: "row" }, row.name ? name(row.name) : h("i", {}, nameless)),
    columns.map(([, classes, draw]) => h("td", { className: `number ${classes}` }, draw(row)))));
  await pages.load(pagesOf(rows, 20), "");
  return h("section", {},
    h("table", { className: "figures", ariaLabel: `Spend by ${what.toLowerCase()}` },
      h("thead", {}, h("tr", {}, h("th", { scope: "col" }, what),
        columns.map(([label, classes]) => h("th", { scope: "col", className: `number ${classes}` }, label)))), body),
    pages.footer);
}

/** @type {import("./main.js").View} */
export async function spendView({ api, refresh }) {
  const days = kPeriods[period][1];
  const since = days ? new Date(Date.now() - (days - 1) * 86400e3).toISOString().slice(0, 10) : null;
  /** @type {{first: string, last: string, best_models: string[], total: Totals, models: Totals[], routes: Totals[], keys: Totals[]}} */
  const { first, last, best_models, total, models, routes, keys } = await api.get("spend", { since });
  const periods = h("select", { id: "period", onchange: () => {
    period = periods.selectedIndex;
    refresh();
  } }, kPeriods.map(([label], i) => h("option", { selected: i === period }, label)));
  const title = heading("Spend", h("span", { className: "quiet" }, h("label", { htmlFor: periods.id }, "Period"), " ", periods));
  if (total.requests === 0) {
    return { content: [title, empty("No reply came through the gateway in this period. Spend is counted once the server " +
      "has an upstream, and its models have ", code("prices"), ".")] };
  }
  const columns = columnsFor(total);
  return {
    content: [
      title,
      details(["From ", time(first), " to ", time(last)], "the whole gateway, on all replicas", "US dollars"),
      figures(total, best_models),
      total.unpriced_requests > 0 && h("p", { className: "warning" },
        `These amounts leave out ${counted(total.unpriced_requests, "request")} to models that had no price. Add those under `,
        code("prices"), " in the gateway's configuration."),
      notes(total),
      await breakdown("Model", "", models, columns),
      await breakdown("Route", "no route", routes, columns),
      await breakdown("Key", "no key", keys, columns),
    ],
  };
}

// One route and its examples.
import { routePath } from "./api.js";
import { said } from "./decision.js";
import { ask, button, complain, count, counted, details, empty, field, fill, h, handler, headlines, name, pager,
  percent, submit, tell } from "./dom.js";
import { loadRoutes, problemsOf, routeSwitch } from "./routes.js";

/** @typedef {import("./api.js").Said & {id: number, origin: string, date: string | null}} Example */

/** @type {import("./main.js").View} */
export async function routeView({ api, link, route: wanted }) {
  const { rows, period } = await loadRoutes(api);
  const back = h("a", { href: link("routes"), className: "back" }, "← All routes");
  const title = h("h1", { tabIndex: -1 }, name(wanted));
  const found = rows.find((row) => row.name === wanted);
  if (!found) return { content: [back, title, empty("There is no such route. If it was removed, that can be undone under Changes.")] };
  const route = found;

  const [size, problems] = [h("span"), h("div")];
  function redraw() {
    fill(size, count(route.examples));
    fill(problems, problemsOf(route));
  }

  /** @type {HTMLInputElement} */
  const search = h("input", { type: "search", dir: "auto", oninput: () => list() });
  const examples = h("ul", { className: "list", ariaLabel: "Examples" });
  const pages = pager(examples, (/** @type {Example} */ example) =>
    h("li", {}, h("div", {}, said(example), example.origin !== "training" && details(example.origin, example.date)),
      button("Remove", async () => {
        const place = [...examples.children].findIndex((row) => row.contains(document.activeElement));
        const start = [...(example.text ?? "")].slice(0, 200).join("");
        await changed(await api.send("DELETE", `examples/${example.id}`, undefined, { text: start }), "The example is removed.");
        (examples.querySelectorAll("button")[place] ?? search).focus();
      }, { className: "small", ariaLabel: `Remove ${(example.text ?? "").slice(0, 80)}` })));
  const list = () => pages.load(api.pages("examples", { route: route.name, q: search.value.trim() }),
    search.value.trim() ? "No example of this route has that in it." : "This route has no examples. Add some above.")
    .catch(complain);

  async function recount() {
    const [now] = await Promise.all([loadRoutes(api), list()]);
    Object.assign(route, now.rows.find((row) => row.name === route.name));
    redraw();
  }

  /** @param {import("./api.js").Entry} entry  @param {string} message */
  async function changed(entry, message) {
    await recount();
    tell(message, async () => {
      await api.undo(entry);
      await recount();
      tell("Undone.");
    });
  }

  const text = h("input", { required: true, dir: "auto", autocomplete: "off" });
  const add = handler(async () => {
    const sent = text.value;
    const entry = await api.post("examples", { text: sent, route: route.name });
    if (text.value === sent) text.value = "";
    await changed(entry, entry.status === "waiting" ? "The example waits for approval." : "The example is added.");
  });

  async function remove() {
    const removed = await ask("Remove this route?",
      h("p", {}, name(route.name), ` and its ${counted(route.examples, "example")} go at once. You can undo that under Changes.`),
      "Remove", () => api.send("DELETE", routePath(route.name)));
    if (removed) location.hash = link("routes");
  }

  redraw();
  await list();
  return {
    content: [
      back,
      h("div", { className: "heading" }, title, h("label", { className: "switch" }, routeSwitch(api, route, redraw), "gets requests"),
        button("Remove route…", remove)),
      details(route.parent && ["parent ", name(route.parent)], route.target && ["target ", name(route.target)],
        route.min_confidence !== null && `needs a confidence of ${percent(route.min_confidence)}`,
        route.metadata && ["metadata ", name(JSON.stringify(route.metadata))]),
      headlines([["Examples", size], ["Routed", count(route.routed), `in ${period}`],
        ["Ambiguous", count(route.ambiguous), "with this as first candidate"],
        ["Declined", count(route.declined), "said they do not want it"],
        ["Corrected", count(route.corrected_from), `to other routes; ${count(route.corrected_to)} to this one`]]),
      problems,
      h("h2", {}, "Examples"),
      h("div", { className: "columns" },
        h("form", { className: "row", onsubmit: add }, field("New example", text), submit("Add")),
        h("div", { className: "row" }, field("Search examples", search))),
      examples, pages.footer,
    ],
  };
}

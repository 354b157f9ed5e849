// The frame: which view of which router the address names.
import { Api, call, forgetKey, hasKey } from "./api.js";
import { changesView } from "./changes.js";
import { button, byId, clearNotices, fill, h, heading, keepingFocus, messageOf } from "./dom.js";
import { restrictionsView } from "./restrictions.js";
import { reviewView } from "./review.js";
import { routeView } from "./route.js";
import { routesView } from "./routes.js";
import { spendView } from "./spend.js";
import { tryView } from "./try.js";

/**
 * @typedef {object} Context
 * @property {Api} api
 * @property {import("./api.js").Router} router
 * @property {import("./api.js").Log} log
 * @property {string | null} route  The one that the address names.
 * @property {string | null} queue  Likewise.
 * @property {(view: string, more?: Record<string, string>) => string} link
 * @property {() => Promise<void>} refresh  Draws the view anew, if it is still the one shown.
 */
/** @typedef {(event: KeyboardEvent) => (() => unknown) | undefined} Shortcuts */
/** @typedef {(context: Context) => Promise<{content: import("./dom.js").Content, workOf?: Shortcuts}>} View */

/** @type {Map<string, View>} */
const kViews = new Map([["try", tryView], ["review", reviewView], ["routes", routesView], ["spend", spendView],
  ["changes", changesView], ["restrictions", restrictionsView]]);
const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const picker = /** @type {HTMLSelectElement} */ (byId("routers").querySelector("select"));

let turn = 0;
/** @type {Shortcuts | undefined} */
let workOf;

/** Reads an address such as "#routes?router=support&route=billing". */
function address() {
  const [view, query] = location.hash.slice(1).split("?");
  const values = new URLSearchParams(query);
  return { view: kViews.has(view) ? view : "try", router: values.get("router"), route: values.get("route"),
    queue: values.get("queue") };
}

/** @param {string} view  @param {string | null} router  @param {Record<string, string>} [more] */
function linkTo(view, router, more) {
  const query = String(new URLSearchParams({ ...(router && { router }), ...more }));
  return `#${view}${query && "?"}${query}`;
}

/** @param {import("./api.js").Router[]} routers  @param {string | undefined} current */
function offer(routers, current) {
  fill(picker, routers.map(({ name }) => h("option", { value: name }, name)));
  picker.value = current ?? "";
  byId("routers").hidden = routers.length < 2 && current !== undefined;
}

/** @param {number} mine */
async function build(mine) {
  const { view, router: wanted, route, queue } = address();
  /** @type {{routers: import("./api.js").Router[], log: import("./api.js").Log}} */
  const { routers, log } = await call("GET", "routers");
  const router = wanted === null ? routers[0] : routers.find(({ name }) => name === wanted);
  if (mine === turn) offer(routers, router?.name);
  if (!router) throw new Error("This server has no router of the name in the address. Pick one above.");
  const draw = view === "routes" && route !== null ? routeView : /** @type {View} */ (kViews.get(view));
  const shown = await draw({
    api: new Api(router.name), router, log, route, queue,
    link: (to, more) => linkTo(to, wanted, more),
    refresh: async () => void (mine === turn && (await show(false))),
  });
  const frozen = router.frozen && view !== "changes" && h("p", { className: "warning" },
    "Learning is frozen: corrections wait for approval, and routes can only be switched. Thaw it under ", h("a", { href: linkTo("changes", wanted) }, "Changes"), ".");
  return { ...shown, frozen };
}

/** @param {boolean} arriving  False for a refresh, which keeps the focus and the scroll position. */
async function show(arriving) {
  const mine = ++turn;
  const { view, router } = address();
  for (const link of document.querySelectorAll("nav a")) {
    const to = link.getAttribute("data-view") ?? "";
    link.setAttribute("href", linkTo(to, router));
    link.ariaCurrent = to === view ? "page" : null;
    if (to === view) document.title = `${link.textContent} · turnout`;
  }
  if (arriving) {
    workOf = undefined;
    main.ariaBusy = "true";
    clearNotices();
  }
  const shown = await build(mine).catch((error) => ({
    content: [heading("This view could not be loaded"), h("p", { className: "warning", role: "alert" }, messageOf(error)),
      button("Try again", () => show(true), { className: "start" })],
    workOf: undefined,
    frozen: null,
  }));
  if (mine !== turn) return;
  workOf = shown.workOf;
  main.ariaBusy = null;
  keepingFocus(() => fill(main, shown.frozen, shown.content));
  // The arrow keys change a closed picker, which must keep the focus to get past its second router.
  if (!arriving || document.activeElement === picker) return;
  scrollTo(0, 0);
  /** @type {HTMLElement} */ (main.querySelector(".start, [aria-current]") ?? main.querySelector("h1"))
    .focus({ preventScroll: true });
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]") || document.activeElement?.matches("input, textarea, select")) return;
  const work = workOf?.(event);
  if (!work) return;
  event.preventDefault();
  work();
});
addEventListener("hashchange", () => show(true));
picker.onchange = () => (location.hash = linkTo(address().view, picker.value));
byId("forget").hidden = !hasKey();
byId("forget").onclick = () => {
  forgetKey();
  location.reload();
};
show(true);

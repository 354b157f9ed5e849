import { ask, complain, count, counted, field, h, quiet, tell } from "./dom.js";

/** @typedef {import("./api.js").Api} Api */
/** @typedef {{router: string, route: string, field: string}} RouteField */
/**
 * @typedef {{decisions: number, entries: number, examples_in_files: number, matches?: number, setting?: RouteField,
 *   left_in_routes?: RouteField[], purged?: boolean}} Found
 */

/** @param {RouteField} part */
const partOfRoute = (part) => `the ${part.field} of the route “${part.route}”`;

/** @param {Found} found */
const places = ({ decisions, entries, examples_in_files }) =>
  `${counted(decisions, "decision")}, ${counted(entries, "change")} and ${counted(examples_in_files, "example")} of router files`;

/**
 * @param {Api} api
 * @param {string} title
 * @param {import("./dom.js").Content} body
 * @param {() => object} what  The call's body, once the form is accepted.
 * @param {() => Promise<unknown>} refresh
 */
async function erase(api, title, body, what, refresh) {
  /** @type {Found | undefined} */
  let found = await ask(title, [body, quiet("This cannot be undone.")].flat(), "Erase", () =>
    api.post("erase", what()).catch((error) => {
      if (error.cause?.error?.code === "confirmation_required") return error.cause;
      throw error;
    }));
  const confirm = found?.matches;
  if (found && confirm) {
    const setting = found.setting ? `, also in ${partOfRoute(found.setting)}` : "";
    found = await ask("Erase all of them?", h("p", {}, `It is in ${places(found)}${setting}. Nothing has been erased yet.`),
      `Erase all ${count(confirm)}`, () => api.post("erase", { ...what(), confirm }));
  }
  if (!found) return;
  await refresh();
  const left = found.left_in_routes ?? [];
  if (left.length > 0) return complain(`Erased from ${places(found)}, but it is still in ${left.map(partOfRoute).join(", ")}.`);
  if (found.purged) return tell(`Erased from ${places(found)}.`);
  complain(`Erased from ${places(found)}, but the database could not rewrite its files yet. The server goes on trying.`);
}

/** @param {Api} api  @param {() => Promise<unknown>} refresh */
export function eraseText(api, refresh) {
  const text = h("textarea", { required: true, dir: "auto", rows: 3 });
  return erase(api, "Erase a text",
    [h("p", {}, "Every stored request that has these words is erased, for all routers, and what was learned from it is unlearned."),
      field("Words, in any case", text)],
    () => ({ text: text.value }), refresh);
}

/** @param {Api} api  @param {string} id  @param {() => Promise<unknown>} refresh */
export const eraseDecision = (api, id, refresh) =>
  erase(api, "Erase this request?", h("p", {}, "Its text is erased, with the feedback on it and the requests that repeat or continue it."),
    () => ({ id }), refresh);

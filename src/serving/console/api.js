// The server's API (docs/api.md). Addresses are relative, so the console works behind a path prefix.
import { ask, byId, field, h, quiet } from "./dom.js";

/** @typedef {{route: string, probability: number, quality?: number, cost?: number}} Candidate */
/** @typedef {{model: string, score: number}} Outcome */
/** @typedef {{text?: string | null, messages?: {role: string, content: string}[]}} Said */
/** @typedef {{upstream: string, model: string, reason: string, shadow: boolean}} Relayed */
/** @typedef {Said & {id: string, request_id: string | null, time: string, route: string | null, verdict: string,
 *   certainty: number | null, confidence: number, in_scope: number, candidates: Candidate[], declined?: string,
 *   doubt?: string, gateway?: Relayed, sample?: {fit: string, skipped: boolean}}} Logged */
/** @typedef {Said & {number: number, time: string, key: string | null, kind: string, status: string,
 *   reason: string | null, version: string | null, route: string | null, entries: number[] | null,
 *   back_to?: string, outcome?: Outcome}} Entry */
/** @typedef {{examples: number, routed_right: number, routed_wrong: number, negatives: number,
 *   negatives_routed: number}} Counts */
/** @typedef {{outcome: string, time: string | null, message: string | null, before: number | null,
 *   after: number | null, routing_before: Counts | null, routing_after: Counts | null}} Attempt */
/** @typedef {{name: string, enabled: boolean, examples: number, parent: string | null, target: string | null,
 *   metadata: object | null, min_confidence: number | null}} Route */
/** @typedef {{name: string, version: string, frozen: boolean, method: string, model: string, routes: number,
 *   examples: number, needs_approval: boolean, reload: Attempt, refit: Attempt, check: Counts | null,
 *   outcomes: {quality: number, best_model: string} | null}} Router */
/** @typedef {{enabled: boolean, texts: string, days: number, sample: number}} Log */
/** @typedef {{share: number, low: number, high: number, count: number, total: number}} Rate */
/** @typedef {{fit: string, labels: number, wrong_among_routed: Rate | null, routed_right: Rate | null,
 *   stopped: Rate | null, oldest: string, newest: string, last_labelled: string, learned_since: number,
 *   waiting: number, skipped: number, without_text: number, ended_by?: string}} Measurement */
/** @typedef {{sample: number, waiting: number, current: Measurement, earlier: Measurement | null}} LiveError */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

const kKeyItem = "turnout-key";

export const hasKey = () => sessionStorage.getItem(kKeyItem) !== null;
export const forgetKey = () => sessionStorage.removeItem(kKeyItem);

/**
 * Shared by the calls that are refused together.
 * @type {Promise<boolean | undefined> | null}
 */
let asking = null;

/** @param {number} status */
function askForKey(status) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  const reason = status === 403 ? "This needs an admin key, and yours is for routing only."
    : hasKey() ? "The server does not know that key." : "This server needs a key.";
  return (asking ??= ask("Enter a key",
    [h("p", {}, reason), field("Admin key", input), quiet("It is kept in this tab only, until you close it.")],
    "Use this key", () => {
      const key = input.value.trim();
      if (!/^[ -~]+$/.test(key)) throw new Error("A key has only ASCII characters. Copy it again.");
      sessionStorage.setItem(kKeyItem, key);
      byId("forget").hidden = false;
      return true;
    }).finally(() => (asking = null)));
}

/** @param {string} method  @param {string} path  @param {Query} query  @param {object} [body]  @returns {Promise<any>} */
export async function call(method, path, query = {}, body = undefined) {
  const url = new URL(`v1/${path}`, document.baseURI);
  for (const [name, value] of Object.entries(query)) {
    if (value !== null && value !== undefined && value !== "") url.searchParams.set(name, String(value));
  }
  for (;;) {
    const key = sessionStorage.getItem(kKeyItem);
    const headers = new Headers({ "Content-Type": "application/json", "X-Request-Id": "console" });
    if (key) headers.set("Authorization", `Bearer ${key}`);
    const response = await fetch(url, { method, headers, body: JSON.stringify(body), cache: "no-store" }).catch(() => {
      throw new Error("The server did not answer. Check that turnout serve is running, then try again.");
    });
    const answer = await response.json().catch(() => null);
    if (response.ok && answer) return answer;
    if (response.status === 401 || answer?.error?.code === "admin_key_required") {
      if (key !== sessionStorage.getItem(kKeyItem) || (await askForKey(response.status))) continue;
    }
    throw new Error(answer?.error?.message ??
      `The answer (status ${response.status}) is not turnout's. Check the proxy in front of it, then try again.`,
    { cause: answer });
  }
}

/** Bound to one router, so that work under way never lands on the next one that is picked. */
export class Api {
  /** @param {string} router */
  constructor(router) {
    this.router = router;
  }

  /** @param {string} method  @param {string} path  @param {object} [body]  @param {Query} query */
  send(method, path, body, query = {}) {
    return call(method, path, { router: this.router, ...query }, body);
  }

  /** @param {string} path  @param {object} body */
  post(path, body = {}) {
    return this.send("POST", path, body);
  }

  /** @param {string} path  @param {Query} query */
  get(path, query = {}) {
    return this.send("GET", path, undefined, query);
  }

  /**
   * Returns a source of pages, for pager().
   * @param {string} list
   * @param {Query} query
   */
  pages(list, query = {}) {
    return async (/** @type {string | number | null} */ after) => {
      const page = await this.get(list, { limit: 100, ...query, after });
      return { items: page[list], next: page.next };
    };
  }

  /** @returns {Promise<Route[]>} */
  async routes() {
    return (await this.get("routes")).routes;
  }

  /** @param {Entry} entry  @returns {Promise<Entry>} */
  undo(entry) {
    return this.post(`changes/${entry.number}/undo`);
  }
}

/** @param {string} route */
export function routePath(route) {
  // A browser resolves these even when they are escaped.
  if (route === "." || route === "..") throw new Error("A browser cannot address a route of this name. Use curl.");
  return `routes/${encodeURIComponent(route)}`;
}

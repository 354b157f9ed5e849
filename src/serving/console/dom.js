// Elements, notices and dialogs. A string always becomes a text node, never markup.

/** @typedef {Node | string | false | null | undefined} Leaf  The last three stand for nothing. */
/** @typedef {Leaf | (Leaf | Leaf[])[]} Content */

/** @param {Element} parent  @param {Content[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node | string)[]} */ (children.flat(2).filter(Boolean)));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {Content[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  fill(element, ...children);
  return element;
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const kCounts = new Intl.NumberFormat("en");
const kTimes = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const kAges = new Intl.RelativeTimeFormat("en");
/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const kUnits = [["day", 86400e3], ["hour", 3600e3], ["minute", 60e3]];

/** @param {number} n */
export const count = (n) => kCounts.format(n);
/** @param {number} n  @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
/** @param {string} iso */
export const time = (iso) => h("time", { dateTime: iso, title: iso }, kTimes.format(new Date(iso)));
/** @param {string} iso */
export function age(iso) {
  const past = Date.now() - Date.parse(iso);
  const [unit, length] = kUnits.find(([, length]) => past >= length) ?? [];
  return unit && length ? kAges.format(-Math.floor(past / length), unit) : "under a minute ago";
}
/** @param {Content[]} children */
export const quiet = (...children) => h("p", { className: "quiet" }, ...children);
/** @param {Content[]} children */
export const empty = (...children) => h("p", { className: "empty" }, ...children);
/** @param {string} text */
export const code = (text) => h("code", {}, text);
/** @param {string} label  @param {string} tone */
export const badge = (label, tone) => h("span", { className: `badge ${tone}` }, label);

/**
 * Isolated, so that a right-to-left name leaves its sentence in order.
 * @param {string | null} route
 */
export const name = (route) => (route === null ? h("i", {}, "no route") : h("bdi", { className: "name" }, route));

/**
 * Somebody's words, in their own direction.
 * @param {string} text
 */
export const words = (text) => h("div", { className: "words", dir: "auto" }, text);

/**
 * Short facts on one line.
 * @param {Content[]} facts
 */
export const details = (...facts) =>
  h("p", { className: "details" }, facts.filter(Boolean).map((fact) => h("span", {}, fact)));

/** @param {[term: string, value: Content, note?: Content][]} figures */
export const headlines = (figures) =>
  h("dl", { className: "headlines" }, figures.map(([term, value, note]) =>
    h("div", {}, h("dt", {}, term), h("dd", {}, value), note && h("dd", {}, note))));

/** @param {string} label  @param {HTMLElement} control */
export const field = (label, control) => h("label", { className: "field" }, h("span", {}, label), control);

/** @param {string} label  @param {Content[]} controls */
export const heading = (label, ...controls) =>
  h("div", { className: "heading" }, h("h1", { tabIndex: -1 }, label), ...controls);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

export function clearNotices() {
  fill(byId("status"));
  fill(byId("alert"));
}

/** @param {string} region  @param {Content} message  @param {Content} action */
function notice(region, message, action) {
  clearNotices();
  fill(byId(region), h("div", { className: "notice" }, h("span", {}, message), action,
    h("button", { type: "button", className: "plain", ariaLabel: "Close this notice", onclick: clearNotices }, "×")));
}

/** @param {Content} message  @param {() => unknown} [undo] */
export const tell = (message, undo) => notice("status", message, undo && button("Undo", undo));
/** @param {unknown} error */
export const complain = (error) => notice("alert", messageOf(error), null);

/**
 * An event handler that reports a failure, and ignores events while it is at work. Disabling its control
 * instead would take the keyboard's focus away.
 * @param {() => unknown} work
 */
export function handler(work) {
  let busy = false;
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (busy) return;
    busy = true;
    try {
      await work();
    } catch (error) {
      complain(error);
    }
    busy = false;
  };
}

/** @param {Content} label  @param {() => unknown} work  @param {Partial<HTMLButtonElement>} properties */
export const button = (label, work, properties = {}) =>
  h("button", { type: "button", onclick: handler(work), ...properties }, label);

/** @param {string} key  @param {Content} label  @param {() => unknown} work */
export const shortcut = (key, label, work) =>
  button([h("kbd", {}, key), h("span", {}, label)], work, { ariaKeyShortcuts: key });

/** @param {string} label */
export const submit = (label) => h("button", { type: "submit", className: "primary" }, label);

/**
 * Shows a form above the page. If `accept` throws, it stays open with the reason.
 * @template T
 * @param {string} title
 * @param {Content} body
 * @param {string} action  The label of the button that accepts.
 * @param {() => T | Promise<T>} accept
 * @returns {Promise<T | undefined>}  Undefined if it was cancelled.
 */
export function ask(title, body, action, accept) {
  return new Promise((resolve) => {
    const problem = h("p", { className: "problem", role: "alert" });
    /** @param {T} [answer] */
    const end = (answer) => {
      dialog.close();
      dialog.remove();
      resolve(answer);
    };
    const onsubmit = handler(async () => {
      try {
        end(await accept());
      } catch (error) {
        fill(problem, messageOf(error));
      }
    });
    const dialog = h("dialog", { ariaLabel: title, onclose: () => end() },
      h("form", { onsubmit }, h("h2", {}, title), body, problem,
        h("div", { className: "row end" }, button("Cancel", () => end()), submit(action))));
    document.body.append(dialog);
    dialog.showModal();
  });
}

/**
 * Runs `update`, which replaces elements, and gives the focus to the successor of the one that had it: the
 * one with the same id, or else the page's heading.
 * @param {() => void} update
 */
export function keepingFocus(update) {
  const focused = document.activeElement;
  update();
  if (!focused || focused.isConnected) return;
  (byId(focused.id) ?? document.querySelector("h1"))?.focus({ preventScroll: true });
}

/**
 * A list that grows by pages, so that its length costs nothing.
 * @template Item
 * @param {HTMLElement} list
 * @param {(item: Item) => HTMLElement} draw
 */
export function pager(list, draw) {
  /** @typedef {(after: any) => Promise<{items: Item[], next: any}>} Source */
  /** @type {Source} */
  let source;
  /** @type {unknown} */
  let next = null;
  let turn = 0;
  const note = h("div", { role: "status" });
  const more = button("Show more", async () => {
    const mine = turn;
    const page = await source(next);
    if (mine !== turn) return;
    const rows = page.items.map(draw);
    list.append(...rows);
    if (rows[0]) Object.assign(rows[0], { tabIndex: -1 }).focus();
    next = page.next;
    more.hidden = next === null;
  }, { hidden: true });

  /**
   * Starts again; an answer that comes after a later one is dropped.
   * @param {Source} from
   * @param {string} ifNone
   */
  async function load(from, ifNone) {
    const mine = ++turn;
    const page = await from(null);
    if (mine !== turn) return;
    source = from;
    next = page.next;
    keepingFocus(() => fill(list, page.items.map(draw)));
    more.hidden = next === null;
    fill(note, page.items.length === 0 && empty(ifNone));
  }
  return { load, footer: h("div", { className: "more" }, note, more) };
}

/**
 * A pager's source for what is all at hand.
 * @template Item
 * @param {Item[]} items
 */
export const pagesOf = (items, size = 100) => async (/** @type {number | null} */ after) => {
  const end = (after ?? 0) + size;
  return { items: items.slice(end - size, end), next: end < items.length ? end : null };
};

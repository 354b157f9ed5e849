// A list that is worked through with one key an item.
import { complain, count, empty, fill, h, tell } from "./dom.js";

/** @typedef {import("./api.js").Entry | import("./api.js").Logged} Item  Feedback that waits, or a request. */
/**
 * @typedef {object} Source
 * @property {() => Promise<{items: Item[], unlisted: number | null}>} load  Null stands for an unknown number more.
 * @property {(item: Item, isCurrent: boolean) => import("./dom.js").Content} draw
 * @property {string} ifEmpty
 * @property {boolean} inOrder  Only the first item is shown, so that none can be picked or passed over unseen.
 * @property {() => unknown} changed  Called when the server has all that was done.
 */

/** @param {Item} item */
const idOf = (item) => ("number" in item ? item.number : item.id);

/** @param {Source} source */
export function workQueue(source) {
  /** @type {Item[]} */
  let items = [];
  let current = 0;
  /** @type {number | null} */
  let unlisted = 0;
  /**
   * What the user has settled, for undoing.
   * @type {{item: Item, index: number, takeBack: () => unknown}[]}
   */
  const settled = [];
  /** The ids of what is settled here and not yet on the server, which a refresh must not bring back. */
  const unsent = new Set();
  const list = h("div");
  const left = h("span", { className: "quiet" });

  /** Calls go one after another, in the order of the keys, while the list moves on at once. */
  let calls = Promise.resolve();
  /** @param {() => unknown} work */
  function enqueue(work) {
    const mine = (calls = calls.then(work).then(() => void (calls === mine && source.changed())).catch(complain));
  }

  async function load() {
    const page = await source.load();
    items = page.items.filter((item) => !unsent.has(idOf(item)));
    unlisted = page.unlisted;
    select(0);
  }

  /** @param {number} index */
  function select(index) {
    current = source.inOrder ? 0 : Math.max(0, Math.min(index, items.length - 1));
    const cards = items.slice(0, source.inOrder ? 1 : undefined).map((item, i) =>
      h("li", i === current ? { ariaCurrent: "true", tabIndex: 0 } : { onclick: () => select(i) }, source.draw(item, i === current)));
    fill(left, items.length > 0 && `${count(items.length + (unlisted ?? 0))}${unlisted === null ? "+" : ""} left`);
    fill(list, items.length > 0 ? h("ul", { className: "queue", ariaLabel: "To review" }, cards)
      : empty(unlisted === 0 ? source.ifEmpty : "Loading more…"));
    if (!list.isConnected) return;
    cards[current]?.focus({ preventScroll: true });
    cards[current]?.scrollIntoView({ block: "nearest" });
  }

  /** @param {Item} item  @param {number} index */
  function putBack(item, index) {
    items = items.filter((other) => idOf(other) !== idOf(item)); // a refresh may have brought it back
    items.splice(index, 0, item);
    select(index);
  }

  /**
   * @template Answer
   * @param {Item} item
   * @param {() => Promise<Answer>} send
   * @param {(answer: Answer) => import("./dom.js").Content} report
   * @param {(answer: Answer) => unknown} [takeBack]
   */
  function settle(item, send, report, takeBack) {
    const index = items.findIndex((other) => idOf(other) === idOf(item));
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
      settled.push({ item, index, takeBack: () => takeBack?.(answer) });
      tell(report(answer), undo);
      if (items.length === 0) await load();
    });
  }

  const undo = () => enqueue(async () => {
    const last = settled.at(-1);
    if (!last) return tell("Nothing to undo here. Earlier changes are under Changes.");
    await last.takeBack();
    settled.pop();
    putBack(last.item, last.index);
    tell("Undone.");
  });

  return {
    list, left, load, settle, undo,
    item: () => items.at(current),
    move: (/** @type {number} */ step) => select(current + step),
    refresh: () => enqueue(load),
    forgetUndos: () => void (settled.length = 0),
    /** Resolves when the server has all that was done so far. */
    sent: () => calls,
  };
}

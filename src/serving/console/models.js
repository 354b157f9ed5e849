// The Try view's answer from a router of outcomes, whose routes are models.
import { badge, counted, details, h, name, percent, quiet } from "./dom.js";

const kCosts = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

/** @param {any} decision  @param {number} quality */
export const modelSummary = ({ route, tokens, excluded }, quality) => h("div", { className: "verdict" },
  h("p", { className: "outcome" }, badge("Chosen", "good"), h("span", {}, name(route))),
  details(`to keep ${percent(quality)} of the best model's quality over all prompts`, counted(tokens, "token")),
  excluded && h("p", {}, name(excluded), " would be chosen, but it is switched off."));

/** @param {{route: string, candidates: import("./api.js").Candidate[]}} decision  @param {string} best */
export const modelTable = ({ route: chosen, candidates }, best) => [
  h("table", { className: "figures models", ariaLabel: "Models" },
    h("thead", {}, h("tr", {}, h("th", { scope: "col" }, "Model"),
      ["Expected quality", "Expected cost"].map((label) => h("th", { scope: "col", className: "number" }, label)))),
    h("tbody", {}, candidates.map(({ route, quality, cost }) => h("tr", {},
      h("th", { scope: "row" }, name(route), " ", route === chosen && badge("Chosen", "good"), " ",
        route === best && badge("Best overall", "neutral")),
      h("td", { className: "number" }, quality === undefined ? "–" : percent(quality)),
      h("td", { className: "number" }, cost === undefined ? "–" : kCosts.format(cost)))))),
  quiet("Costs are in the units of the training data. This router learns from outcomes when you train it again, " +
    "so it takes no corrections here.")];

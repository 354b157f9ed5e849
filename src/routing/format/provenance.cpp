#include "routing/format/provenance.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/date.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "routing/text/recipe.h"

namespace turnout::routing {
namespace {

std::int64_t seconds_of(const std::string& date) {
  for (const char* format : {"%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d"}) {
    if (const auto seconds = parse_date(date, format)) return std::max<std::int64_t>(*seconds, 0);
  }
  return 0;
}

std::string letters_of(std::string_view text) {
  std::string letters = ascii_lowercase(text);
  std::erase_if(letters, [](char c) { return !is_ascii_letter(c) && (c & 0x80) == 0; });
  return letters;
}

}  // namespace

History history_of(const Example& example) {
  History history;
  for (const auto& [name, value] : example.fields) {
    if (name == "date") history.time = seconds_of(value);
    // A spreadsheet may have given these capitals.
    const std::string key = letters_of(name);
    if (key == "drawn" && letters_of(value) == "chosen") history.draw = Draw::kChosen;
    if (key == "drawn" && letters_of(value) == "random") history.draw = Draw::kRandom;
    if (key == "labelledby") history.is_model_labelled = letters_of(value) == "model";
    if (name != "origin") continue;
    history.correction = value == "correction";
    history.learned = history.correction || value == "learned";
  }
  return history;
}

std::vector<std::size_t> example_rows(const ExampleStore& store) {
  const std::vector<Origin> origins = store.origins();
  const std::vector<ExampleStore::Identity> identities = store.identities();
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < origins.size(); ++row) {
    if (origins[row] == Origin::kExample) rows.push_back(row);
  }
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return identities[row].id; });
  return rows;
}

std::vector<std::size_t> learned_texts(const ExampleStore& store) {
  const std::vector<Origin> origins = store.origins();
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < origins.size(); ++row) {
    if (origins[row] != Origin::kDescription && origins[row] != Origin::kName) continue;
    // Earlier releases marked them only as unfitted.
    const History history = store.identity(row).history;
    if ((history.learned || history.unfitted) && store.route(row) != kNoRoute) rows.push_back(row);
  }
  return rows;
}

Example example_at(const ExampleStore& store, std::size_t row, const std::vector<std::string>& routes) {
  const auto [id, history] = store.identity(row);
  Example example{store.request(row), {}};
  if (store.route(row) != kNoRoute) example.route = routes[store.route(row)];
  if (history.time != 0) example.fields.emplace_back("date", format_date(history.time));
  if (history.draw != Draw::kNone)
    example.fields.emplace_back("drawn", history.draw == Draw::kRandom ? "random" : "chosen");
  example.fields.emplace_back("id", fmt::format("{}", id));
  if (history.is_model_labelled) example.fields.emplace_back("labelled_by", "model");
  const char* const learned = history.correction ? "correction" : "learned";
  example.fields.emplace_back("origin", history.learned ? learned : "training");
  return example;
}

Dataset dataset_of(const ExampleStore& store, const RouterInfo& info) {
  if (!store.has_texts())
    fail<UsageError>(
        "the router was saved without its examples' texts; go back to the data that it was trained on");
  Dataset dataset{{}, info.details};
  for (const std::size_t row : example_rows(store))
    dataset.examples.push_back(example_at(store, row, info.routes));
  for (std::size_t row = 0; row < store.size(); ++row) {
    if (store.route(row) == kNoRoute || store.origin(row) == Origin::kExample) continue;
    // A former name still says what the route is for, and may be all that does.
    if (store.origin(row) == Origin::kName &&
        letters_of(text_of(store.request(row))) == letters_of(info.routes[store.route(row)]))
      continue;
    std::string& description = dataset.routes[store.route(row)].description;
    description.append(description.empty() ? "" : " ").append(text_of(store.request(row)));
  }
  return dataset;
}

}  // namespace turnout::routing

#include "live/lessons.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "router/learning.h"
#include "router/llm_cards.h"
#include "router/llm_router.h"
#include "router/state.h"

namespace turnout::live {
namespace {

using Kind = StoredChange::Kind;

const ExampleStore& examples_of(const Router& router) {
  return Router::State::of(router).examples;
}

bool keeps_rows(const Router::State& state) {
  return !state.stages.empty() && state.stages.back().head->keeps_rows();
}

Revision with_routes_unchanged(const Router::State& state, const std::vector<std::size_t>& removed) {
  std::vector<std::size_t> routes(state.info.routes.size());
  std::iota(routes.begin(), routes.end(), 0);
  return {routes, routes, removed};
}

Example example_of(const Request& request, const std::optional<std::string>& route, const Entry& entry) {
  const std::string date = fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(entry.time / 1000));
  return {.request = request, .route = route, .fields = {{"date", date}}};
}

void require_route(const Router& router, const std::string& route) {
  if (!has_route(router, route))
    fail<UsageError>("the router has no route '{}'; check its spelling, or add the route first",
                     excerpt(route));
}

// Throws if it is to be set aside.
Example checked_example(const RouterFile& file, const Router& router, const Entry& entry) {
  const StoredChange& change = entry.change;
  if (change.route) require_route(router, *change.route);
  if (const auto label = file.contradiction(*change.request, change)) {
    fail("the router file has since given this text {}; send the feedback again to overrule the file",
         label->empty() ? "no route" : fmt::format("the route '{}'", excerpt(*label)));
  }
  return example_of(*change.request, change.route, entry);
}

Lesson lesson_of(const RouterFile& file, const Router& router, const Entry& entry) {
  const StoredChange& change = entry.change;
  Lesson lesson{.time = entry.time / 1000};
  if (change.kind == Kind::kExample) lesson.examples = {checked_example(file, router, entry)};
  if (change.kind == Kind::kRemoveExample) lesson.remove_examples = {*change.request};
  if (change.kind == Kind::kRemoveRoute) lesson.remove_routes = {change.route.value_or("")};
  if (change.kind != Kind::kRoute) return lesson;
  if (change.route_existed) require_route(router, change.details.name);
  lesson.routes = {change.details};
  for (const Request& request : change.examples) {
    if (!file.contradiction(request, change))
      lesson.examples.push_back(example_of(request, change.details.name, entry));
  }
  return lesson;
}

// A route that would be left with nothing is known by its name from then on.
Lesson removal_of(const Router::State& state, const std::vector<std::size_t>& rows) {
  const ExampleStore& store = state.examples;
  Lesson lesson{.time = 0};
  std::vector<std::int32_t> labels = store.routes();
  for (const std::size_t row : rows) {
    labels[row] = -1;
    if (store.origin(row) == Origin::kExample) {
      lesson.remove_ids.push_back(store.identity(row).id);
    } else if (store.has_texts()) {
      lesson.remove_examples.push_back(store.request(row));
    }
  }
  const std::set<std::int32_t> left(labels.begin(), labels.end());
  for (std::int32_t route = 0; route < std::ssize(state.info.routes); ++route) {
    const std::string& name = state.info.routes[route];
    if (!left.contains(route)) lesson.routes.push_back({name, spelled_out(name)});
  }
  return lesson;
}

// For methods that cannot forget. What was fitted stays.
Router without_texts_of(Router::State state, const std::vector<std::size_t>& rows,
                        const std::string& key_variable) {
  state.examples = state.examples.revised(with_routes_unchanged(state, rows), {});
  if (!state.llm || !state.examples.has_texts()) return Router::State::to_router(std::move(state));
  LlmManifest manifest = llm_manifest(state);
  const CardMaker maker(state.examples, state.info.routes);
  for (std::size_t route = 0; route < manifest.cards.size(); ++route)
    manifest.cards[route] = maker.card(route);
  return Router::State::to_router(llm_state(manifest, state.examples, key_variable));
}

// As learn(), for texts that the router lacks and routes that it has. learn() would first route each text
// among all that it has learned, only to mark the corrections, and the entries already say which those are.
Router with_new_texts(const Router& router, std::span<const Entry* const> entries,
                      const ProgressCallback& progress) {
  const Router::State& before = Router::State::of(router);
  Lesson lesson{.time = 0};
  std::vector<ExampleStore::NewRow> rows;
  lesson.examples.reserve(entries.size());
  rows.reserve(entries.size());
  for (const Entry* entry : entries) {
    const StoredChange& change = entry->change;
    lesson.examples.push_back(example_of(*change.request, change.route, *entry));
    const std::vector<std::string>& routes = before.info.routes;
    const std::size_t route =
        change.route ? std::ranges::lower_bound(routes, *change.route) - routes.begin() : kNoRoute;
    rows.push_back(
        {&*change.request, route, Origin::kExample, {true, change.was_wrong, true, entry->time / 1000}});
  }
  if (!keeps_rows(before)) return learn(router, lesson, progress);
  Router::State state = with_corrections(before, lesson.examples, progress);
  state.examples = before.examples.revised(with_routes_unchanged(before, {}), rows);
  state.info.held_out = state.info.validated = 0;
  state.info.held_out_accuracy = state.info.validation_accuracy = 0;
  state.info.budget.reset();
  return Router::State::to_router(std::move(state));
}

}  // namespace

RouterFile::RouterFile(Router loaded, const LoadOptions& options)
    : router_(std::move(loaded)), key_variable_(options.llm.key_variable) {
  const std::vector<std::int64_t> hashes = examples_of(router_).hashes();
  const std::vector<Origin> origins = examples_of(router_).origins();
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    if (origins[row] == Origin::kExample) by_hash_.emplace_back(hashes[row], row);
  }
  std::ranges::sort(by_hash_);
}

std::span<const RouterFile::HashedRow> RouterFile::rows_hashed(std::int64_t hash) const {
  const auto found = std::ranges::equal_range(by_hash_, hash, {}, &HashedRow::first);
  return {found.begin(), found.end()};
}

std::vector<std::string> RouterFile::other_labels(const Request& request, const StoredChange& change) const {
  const std::string wanted = change.kind == Kind::kRoute ? change.details.name : change.route.value_or("");
  std::vector<std::string> labels;
  for (const auto& [hash, row] : rows_hashed(hash_of(request))) {
    const std::size_t route = examples_of(router_).route(row);
    std::string label = route == kNoRoute ? "" : router_.info().routes[route];
    if (label != wanted) labels.push_back(std::move(label));
  }
  return labels;
}

std::vector<std::string> RouterFile::other_labels(const StoredChange& change) const {
  std::set<std::string> labels;
  const auto add = [&](const Request& request) {
    for (std::string& label : other_labels(request, change)) labels.insert(std::move(label));
  };
  if (change.kind == Kind::kExample) add(*change.request);
  for (const Request& request : change.examples) add(request);
  return {labels.begin(), labels.end()};
}

std::optional<std::string> RouterFile::contradiction(const Request& request,
                                                     const StoredChange& change) const {
  for (const std::string& label : other_labels(request, change)) {
    if (!std::ranges::binary_search(change.overruled, label)) return label;
  }
  return std::nullopt;
}

std::vector<std::size_t> RouterFile::rows_with(std::span<const std::int64_t> keys) const {
  const ExampleStore& store = examples_of(router_);
  const auto is_wanted = [&](const Message& message) {
    return std::ranges::binary_search(keys, text_key(message.content));
  };
  std::vector<std::size_t> rows;
  if (store.has_texts()) {
    for (std::size_t row = 0; !keys.empty() && row < store.size(); ++row) {
      const Origin origin = store.origin(row);
      if ((origin == Origin::kExample || origin == Origin::kDescription) &&
          std::ranges::any_of(store.request(row).messages, is_wanted))
        rows.push_back(row);
    }
    return rows;
  }
  for (const auto& [hash, row] : by_hash_) {
    if (std::ranges::binary_search(keys, hash)) rows.push_back(row);
  }
  std::ranges::sort(rows);
  return rows;
}

Router RouterFile::without(const std::vector<std::size_t>& rows) const {
  if (rows.empty()) return router_;
  const Router::State& state = Router::State::of(router_);
  return keeps_rows(state) ? learn(router_, removal_of(state, rows))
                           : without_texts_of(state, rows, key_variable_);
}

void teach_one(const RouterFile& file, const Entry& entry, std::size_t place, Taught& taught,
               const ProgressCallback& progress) {
  try {
    const Lesson lesson = lesson_of(file, taught.router, entry);
    taught.router = learn(taught.router, lesson, progress);
    if (const std::size_t given = entry.change.examples.size(); given > lesson.examples.size()) {
      taught.remarks[place] = {
          false, fmt::format("the router file has since given {} of its examples another label, and those "
                             "are left out",
                             given - lesson.examples.size())};
    }
  } catch (const Error& error) {
    taught.remarks[place] = {true, error.what()};
  }
}

// A lesson skips an example that the router has and gets right, although the same lesson's other examples may
// put it wrong. So only new texts go together, and the others follow one by one.
void teach_examples(const RouterFile& file, std::span<const Entry* const> entries, std::size_t first,
                    Taught& taught, const ProgressCallback& progress) {
  std::vector<std::int64_t> known = examples_of(taught.router).hashes();
  std::vector<bool> is_taught(entries.size());
  std::vector<const Entry*> together;
  try {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const StoredChange& change = entries[i]->change;
      const std::int64_t hash = hash_of(*change.request);
      is_taught[i] = std::ranges::find(known, hash) == known.end() &&
                     (!change.route || has_route(taught.router, *change.route)) &&
                     !file.contradiction(*change.request, change);
      known.push_back(hash);
      if (is_taught[i]) together.push_back(entries[i]);
    }
    if (!together.empty()) taught.router = with_new_texts(taught.router, together, progress);
  } catch (const Error&) {
    is_taught.assign(entries.size(), false);
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!is_taught[i]) teach_one(file, *entries[i], first + i, taught, progress);
  }
}

bool gets_wrong(const Router& router, const StoredChange& change) {
  if (change.kind != Kind::kExample || !keeps_rows(Router::State::of(router))) return false;
  const Decision decision = router.route(*change.request, {.top_k = 1});
  return change.route ? decision.route != change.route : decision.verdict != Verdict::kOutOfScope;
}

bool has_route(const Router& router, const std::string& route) {
  return std::ranges::binary_search(router.info().routes, route);
}

}  // namespace turnout::live

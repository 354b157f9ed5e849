#include "serving/live/replay/apply_entry.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "base/date.h"
#include "base/fail.h"
#include "base/utf8.h"
#include "routing/router/view.h"
#include "routing/training/learning.h"
#include "serving/live/replay/resolved_log.h"

namespace turnout::serving::live {
namespace {

Example example_of(const Request& request, const std::optional<std::string>& route, const Entry& entry) {
  Example example{.request = request, .route = route, .fields = {{"date", format_date(entry.time / 1000)}}};
  if (entry.change.served) example.fields.emplace_back("drawn", "random");
  return example;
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

// The router must lack these texts, and have their routes.
Router with_new_texts(const Router& router, std::span<const Entry* const> entries,
                      const routing::VectorCache* cache, const ProgressCallback& progress) {
  Lesson lesson{.time = 0};
  std::vector<bool> corrected;
  lesson.examples.reserve(entries.size());
  for (const Entry* entry : entries) {
    const StoredChange& change = entry->change;
    lesson.examples.push_back(example_of(*change.request, change.route, *entry));
    corrected.push_back(change.was_wrong);
  }
  return routing::learn(router, lesson, progress, routing::Replay{std::move(corrected), cache});
}

}  // namespace

void apply_entry(const RouterFile& file, const Entry& entry, std::size_t place, ReplayState& state,
                 const ProgressCallback& progress) {
  try {
    const Lesson lesson = lesson_of(file, state.router, entry);
    state.router = learn(state.router, lesson, progress);
    if (const std::size_t given = entry.change.examples.size(); given > lesson.examples.size()) {
      state.remarks.push_back(
          {place, false,
           fmt::format("the router file has since given {} of its examples another label, and those "
                       "are left out",
                       given - lesson.examples.size())});
    }
  } catch (const Error& error) {
    state.remarks.push_back({place, true, error.what()});
  }
}

// A lesson skips an example that the router has and gets right, although the same lesson's other examples may
// put it wrong. So only new texts go together, and the others follow one by one.
void apply_examples(const RouterFile& file, std::span<const Entry* const> entries, std::size_t first,
                    ReplayState& state, const ProgressCallback& progress, const routing::VectorCache* cache) {
  std::vector<std::int64_t> hashes;
  hashes.reserve(entries.size());
  for (const Entry* entry : entries) hashes.push_back(routing::hash_of(*entry->change.request));
  std::unordered_set<std::int64_t> unknown(hashes.begin(), hashes.end());
  const routing::ExampleStore& known = routing::examples_of(state.router);
  for (const std::size_t row : known.rows_hashed(hashes)) unknown.erase(known.hash(row));
  std::vector<bool> is_applied(entries.size());
  std::vector<const Entry*> together;
  try {
    for (std::size_t i = 0; i < entries.size(); ++i) {
      const StoredChange& change = entries[i]->change;
      is_applied[i] = unknown.erase(hashes[i]) > 0 &&
                      (!change.route || has_route(state.router, *change.route)) &&
                      !file.contradiction(*change.request, change);
      if (is_applied[i]) together.push_back(entries[i]);
    }
    if (!together.empty()) state.router = with_new_texts(state.router, together, cache, progress);
  } catch (const Error&) {
    is_applied.assign(entries.size(), false);
  }
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (!is_applied[i]) apply_entry(file, *entries[i], first + i, state, progress);
  }
}

bool gets_wrong(const Router& router, const StoredChange& change) {
  if (change.kind != Kind::kExample || !routing::keeps_rows(router)) return false;
  const Decision decision = router.route(*change.request, {.top_k = 1});
  return change.route ? decision.route != change.route : decision.verdict != Verdict::kOutOfScope;
}

bool has_route(const Router& router, const std::string& route) {
  return std::ranges::binary_search(router.info().routes, route);
}

}  // namespace turnout::serving::live

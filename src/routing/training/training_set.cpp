#include "routing/training/training_set.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/utf8.h"
#include "routing/format/provenance.h"
#include "routing/format/route_details.h"
#include "routing/heads/fitter.h"
#include "routing/text/courtesies.h"
#include "routing/text/near_copies.h"
#include "routing/text/recipe.h"

namespace turnout::routing {
namespace {

std::vector<std::string> route_names(std::span<const Example> examples,
                                     std::span<const RouteDetails> details) {
  std::set<std::string> names;
  const auto add = [&](const std::string& name, const Example& source) {
    if (names.insert(name).second) check_route_name(name, source);
  };
  for (const Example& example : examples) {
    if (example.route) add(*example.route, example);
  }
  for (const RouteDetails& route : details) {
    if (makes_a_route(route, !examples.empty())) add(route.name, {route.description, route.name});
  }
  if (names.size() < 2) {
    const std::string file = examples.empty() || examples[0].file.empty() ? "" : examples[0].file + ": ";
    fail("{}a router needs two routes or more, and the examples have {}; add examples with another label",
         file, names.empty() ? "none" : fmt::format("only '{}'", excerpt(*names.begin())));
  }
  return {names.begin(), names.end()};
}

}  // namespace

TrainingSet::TrainingSet(std::span<const Example> examples, std::span<const RouteDetails> given,
                         unsigned seed)
    : routes(route_names(examples, given)), is_learned(routes.size()) {
  for (const std::string& name : routes) details.push_back({name});
  add_examples(examples);
  discount_doubled_sample();
  assign_folds(seed);
  add_details(given);
}

std::size_t TrainingSet::route_of(const Example& example) const {
  if (!example.route) return kNoRoute;
  const auto found = std::lower_bound(routes.begin(), routes.end(), *example.route);
  if (found == routes.end() || *found != *example.route) {
    fail("{}: the training data has no route '{}'; correct the label, or make it null", place_of(example),
         excerpt(*example.route));
  }
  return found - routes.begin();
}

ExampleStore TrainingSet::to_store() const {
  std::vector<ExampleStore::NewRow> stored;
  std::vector<std::size_t> ids;
  for (const Row& row : rows) {
    const History history{.learned = row.origin != Origin::kExample && is_learned[row.route],
                          .draw = row.draw,
                          .is_model_labelled = row.is_model_labelled};
    stored.push_back({&row.example->request, row.route, row.origin, history});
    ids.push_back(row.id);
  }
  return {stored, ids};
}

// Shuffles the examples by a hash of their texts, and moves near copies up to the first of them.
void TrainingSet::add_examples(std::span<const Example> examples) {
  std::vector<std::tuple<std::uint64_t, std::size_t, std::size_t>> order;
  order.reserve(examples.size());
  for (std::size_t id = 0; id < examples.size(); ++id)
    order.emplace_back(shuffle_key(examples[id].request), route_of(examples[id]), id);
  std::sort(order.begin(), order.end());

  NearCopies copies;
  for (const auto& [hash, route, id] : order) {
    const History history = history_of(examples[id]);
    rows.push_back({&examples[id], id, Origin::kExample, route, kNeverHeldOut,
                    copies.group_of(without_courtesies(text_of(examples[id].request)), route), hash,
                    history.draw, history.is_model_labelled});
  }
  std::stable_sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.group < b.group; });
  for (std::size_t i = 1; i < rows.size(); ++i) {
    if (rows[i].group == rows[i - 1].group) rows[i].rank = rows[i - 1].rank;
  }
}

// In a real sample most texts come once. Where many come twice, a file was given twice, and the copies would
// count as evidence.
void TrainingSet::discount_doubled_sample() {
  constexpr std::size_t kMinRepeated = 8;
  std::map<std::int64_t, std::size_t> times;
  for (const Row& row : rows) {
    if (row.draw == Draw::kRandom) ++times[hash_of(row.example->request)];
  }
  const std::size_t repeated =
      std::ranges::count_if(times, [](const auto& entry) { return entry.second > 1; });
  if (repeated < kMinRepeated || 3 * repeated < times.size()) return;
  for (Row& row : rows) {
    if (row.draw != Draw::kRandom || --times[hash_of(row.example->request)] == 0) continue;
    row.draw = Draw::kChosen;
    ++discounted;
  }
}

// Deals each route's groups to the folds in turn. A seed starts each round elsewhere. Groups of requests from
// the traffic are dealt apart from the others, since those must leave the route something in every fold.
void TrainingSet::assign_folds(unsigned seed) {
  Random random(seed);
  std::vector<std::size_t> starts(routes.size() + 1);
  std::vector<std::size_t> dealt(routes.size() + 1);
  std::vector<std::size_t> drawn(routes.size() + 1);
  for (auto first = rows.begin(); first != rows.end();) {
    const auto end =
        std::find_if(first, rows.end(), [&](const Row& row) { return row.group != first->group; });
    const std::span<Row> group(first, end);
    const std::size_t hand = std::min(first->route, routes.size());  // negatives share the last
    std::size_t fold = hand;
    if (std::ranges::count(group, Draw::kNone, &Row::draw) == 0) {
      fold += drawn[hand]++;
    } else {
      if (seed != 0 && dealt[hand] % kFolds == 0) starts[hand] = random.below(kFolds);
      fold += starts[hand] + ++dealt[hand];
    }
    // What was drawn at random twice will come again, and the finished router will have seen it.
    std::size_t draws = 0;
    for (Row& row : group)
      row.fold = static_cast<int>((fold + (row.draw == Draw::kRandom ? draws++ : 0)) % kFolds);
    first = end;
  }
  for (Row& row : rows) {
    if (row.draw == Draw::kNone && row.route != kNoRoute && dealt[row.route] < 2) row.fold = kNeverHeldOut;
  }
}

void TrainingSet::add_details(std::span<const RouteDetails> given) {
  std::set<std::pair<std::size_t, std::string>> descriptions;
  for (const RouteDetails& detail : given) {
    check_details(detail, routes);
    const std::size_t route = route_of({{}, detail.name});
    if (detail.learned) is_learned[route] = true;
    if (!detail.description.empty()) descriptions.emplace(route, detail.description);
    const std::optional<double> least = std::max(details[route].min_confidence, detail.min_confidence);
    update_details(detail, details[route]);
    details[route].learned_keys.insert(detail.learned_keys.begin(), detail.learned_keys.end());
    details[route].min_confidence = least > 0.0 ? least : std::nullopt;
  }
  for (const auto& [route, text] : descriptions) add_text(text, route, Origin::kDescription);

  // Any request from the traffic may be held out, so it cannot be all that a route has.
  std::vector<bool> has_rows(routes.size() + 1);
  for (const Row& row : rows) {
    if (row.draw == Draw::kNone) has_rows[std::min(row.route, routes.size())] = true;
  }
  for (std::size_t route = 0; route < routes.size(); ++route) {
    if (!has_rows[route]) add_text(spelled_out(routes[route]), route, Origin::kName);
  }
}

void TrainingSet::add_text(std::string text, std::size_t route, Origin origin) {
  added_.push_back({std::move(text), routes[route]});
  rows.push_back({&added_.back(), rows.size(), origin, route, kNeverHeldOut, rows.size()});
}

std::uint64_t shuffle_key(const Request& request) {
  std::uint64_t rank = fast_hash(text_of(request));
  const Conversation conversation(request, {});
  for (const Turn& turn : conversation.earlier()) rank = fast_hash(turn.text, rank);
  return rank;
}

}  // namespace turnout::routing

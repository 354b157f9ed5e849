#include "routing/format/carry_over.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/fail.h"
#include "base/mapped_file.h"
#include "base/utf8.h"
#include "routing/format/provenance.h"
#include "routing/format/route_details.h"
#include "routing/format/route_mapping.h"
#include "routing/format/router_file.h"
#include "routing/text/recipe.h"
#include "turnout/learning.h"

namespace turnout::routing {
namespace {

using Label = std::optional<std::string>;
using Labels = std::multimap<std::int64_t, Label>;  // by hash_of()

// Returns nothing if the file is missing or is no router, since there is then nothing to carry over.
std::optional<StoredRows> rows_in(const std::filesystem::path& file) {
  try {
    Safetensors contents = read_safetensors(file);
    for (auto& [name, tensor] : contents.tensors) {
      if (name.starts_with("examples.")) tensor = read_mapped(tensor);
    }
    return stored_rows(contents);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// The rows that came from lessons: the examples in the order they came, then descriptions and names.
std::vector<std::size_t> learned_rows(const ExampleStore& store) {
  std::vector<std::size_t> rows = example_rows(store);
  std::erase_if(rows, [&](std::size_t row) { return !store.identity(row).history.learned; });
  for (const std::size_t row : learned_texts(store)) rows.push_back(row);
  return rows;
}

bool has_learned(const StoredRows& old) {
  return !learned_rows(old.examples).empty() ||
         std::ranges::any_of(old.info.details,
                             [](const RouteDetails& route) { return !route.learned_keys.empty(); });
}

bool has_guards(const StoredRows& old) {
  return std::ranges::any_of(old.info.details,
                             [](const RouteDetails& route) { return route.min_confidence.has_value(); });
}

RouteDetails details_of(const std::string& name, const std::vector<RouteDetails>& routes) {
  const auto found = std::ranges::find(routes, name, &RouteDetails::name);
  return found != routes.end() ? *found : RouteDetails{name};
}

// The keys and values that `former` has learned, and that `routes` lacks for the route that is now `name`.
std::map<std::string, std::string> details_lacking(const RouteDetails& former, const std::string& name,
                                                   const std::vector<RouteDetails>& routes) {
  if (former.learned_keys.empty()) return {};
  std::map<std::string, std::string> given = values_of(details_of(name, routes));
  std::map<std::string, std::string> lacking = values_of(learned_part(former));
  std::erase_if(lacking, [&](const auto& pair) { return given[pair.first] == pair.second; });
  return lacking;
}

Label label_of(const StoredRows& old, std::size_t row, const RouteMapping& mapping) {
  const std::size_t route = old.examples.route(row);
  return route == kNoRoute ? Label() : mapping.name_now(old.info.routes[route]);
}

// The learned rows that the new data lacks. A row that is only a name is not lacking if its route exists.
std::vector<std::size_t> rows_lacking(const StoredRows& old, const RouteMapping& mapping,
                                      const RouteTexts& route_texts, const Labels& labels) {
  const std::vector<std::int64_t> hashes = old.examples.hashes();
  std::vector<std::size_t> rows = learned_rows(old.examples);
  std::erase_if(rows, [&](std::size_t row) {
    const Label label = label_of(old, row, mapping);
    if (old.examples.origin(row) == Origin::kName) return !label || route_texts.contains(*label);
    const auto [first, end] = labels.equal_range(hashes[row]);
    return std::any_of(first, end, [&](const auto& pair) { return pair.second == label; });
  });
  return rows;
}

Labels labels_of(const RouteTexts& route_texts) {
  Labels labels;
  for (const auto& [route, texts] : route_texts) {
    for (const std::int64_t text : texts) labels.emplace(text, route);
  }
  return labels;
}

std::string shown(const Label& label) {
  return label ? fmt::format("'{}'", excerpt(*label)) : "no route";
}

// The routes that have a row from training.
std::set<std::string> trained_routes(const StoredRows& old) {
  std::vector<std::int32_t> labels = old.examples.routes();
  // A refit gives a name row to a route that lessons made, so such a row does not count.
  std::set<std::int32_t> with_learned_rows;
  for (const std::size_t row : learned_rows(old.examples))
    with_learned_rows.insert(std::exchange(labels[row], -1));
  std::set<std::string> routes;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    if (labels[row] >= 0 &&
        (old.examples.origin(row) != Origin::kName || !with_learned_rows.contains(labels[row])))
      routes.insert(old.info.routes[labels[row]]);
  }
  return routes;
}

RouteDetails& details_in(Dataset& dataset, const std::string& route) {
  const auto found = std::ranges::find(dataset.routes, route, &RouteDetails::name);
  return found != dataset.routes.end() ? *found : dataset.routes.emplace_back(RouteDetails{route});
}

// Adds what a router has learned to a copy of the data, and throws where the two do not fit together.
class Carrier {
 public:
  Carrier(std::filesystem::path file, const StoredRows& old, const Dataset& data)
      : file_(std::move(file)),
        old_(old),
        given_routes_(data.routes),
        whole_(data),
        route_texts_(route_texts_of(data)),
        mapping_(route_texts_of(old.examples, old.info.routes), route_texts_),
        trained_(trained_routes(old)),
        labels_(labels_of(route_texts_)) {
    for (const Example& example : data.examples) {
      const std::int64_t hash = hash_of(example.request);
      by_hash_[hash] = &example;
      if (!example.route) labels_.emplace(hash, std::nullopt);
    }
  }

  // Returns how many rows it added. A route's details count as one.
  std::size_t add_all() {
    const std::vector<std::size_t> rows = rows_lacking(old_, mapping_, route_texts_, labels_);
    if (!rows.empty() && !old_.examples.has_texts())
      refuse("it was saved without its examples' texts; add them to the data");
    std::size_t added = rows.size();
    // Of routes that the data has merged, the one that keeps its name has the last word, as in a lesson.
    std::vector<RouteDetails> formers = old_.info.details;
    std::ranges::stable_partition(
        formers, [&](const RouteDetails& route) { return mapping_.renamed.contains(route.name); });
    for (const RouteDetails& former : formers) added += add_details(former) ? 1 : 0;
    for (const std::size_t row : rows) add_row(row);
    for (const RouteDetails& former : formers) added += guard_split_part(former) ? 1 : 0;
    return added;
  }

  Dataset take_data() { return std::move(whole_); }

 private:
  [[noreturn]] void refuse(const std::string& why) const {
    fail("{}: what it has learned cannot be carried over: {}, or use the option overwrite to discard it all",
         file_.string(), why);
  }

  void check_data_is_related() const {
    if (!mapping_.is_related) refuse("the data is of another router; write to another file");
  }

  // A route that lessons made need not be in the data.
  void check_data_has(const std::string& route) const {
    const std::string& name = mapping_.name_now(route);
    if (trained_.contains(route) && (!route_texts_.contains(name) || mapping_.unclear.contains(name))) {
      refuse(
          fmt::format("the data no longer has its route '{}'; first rename or remove that route in the "
                      "router, with `turnout learn`",
                      excerpt(route)));
    }
  }

  bool add_details(const RouteDetails& former) {
    constexpr std::size_t kValueBytes = 300;  // two long URLs may differ only at the end
    const std::string& name = mapping_.name_now(former.name);
    const std::map<std::string, std::string> lacking = details_lacking(former, name, given_routes_);
    // A guard stays learned even while the data has it too, so that older data cannot drop it later.
    if (former.min_confidence && former.learned_keys.contains("min_confidence") &&
        !lacking.contains("min_confidence"))
      details_in(whole_, name).learned_keys.insert("min_confidence");
    if (lacking.empty()) return false;
    check_data_is_related();
    check_data_has(former.name);
    const std::map<std::string, std::string> given = values_of(details_of(name, given_routes_));
    const auto written = [](const std::string& value) {
      return value.empty() ? "0" : excerpt(value, kValueBytes);
    };
    for (const auto& [key, value] : lacking) {
      if (!given.contains(key)) continue;
      refuse(fmt::format(
          "it has learned the {} {} for '{}', and the data says {}; correct the data or the router", key,
          written(value), excerpt(name), written(given.at(key))));
    }
    RouteDetails& details = details_in(whole_, name);
    RouteDetails learned = learned_part(former);
    learned.min_confidence = std::max(learned.min_confidence, details.min_confidence);
    learn_details(learned, details);
    return true;
  }

  // A new route with some of a guarded route's examples is as guarded, unless the data gives it a figure.
  bool guard_split_part(const RouteDetails& former) {
    const auto part = mapping_.split.find(former.name);
    if (!former.min_confidence || part == mapping_.split.end() || !mapping_.is_related ||
        details_of(part->second, given_routes_).min_confidence)
      return false;
    RouteDetails& details = details_in(whole_, part->second);
    learn_details(
        {.name = part->second, .min_confidence = std::max(former.min_confidence, details.min_confidence)},
        details);
    return true;
  }

  void add_row(std::size_t row) {
    check_data_is_related();
    const ExampleStore& store = old_.examples;
    const Label label = label_of(old_, row, mapping_);
    const std::string text(text_of(store.request(row)));
    if (label) {
      const RouteDetails& former = old_.info.details[store.route(row)];
      check_data_has(former.name);
      if (!route_texts_.contains(*label)) update_details(former, details_in(whole_, *label));
      if (store.origin(row) != Origin::kExample) details_in(whole_, *label).learned = true;
    }
    if (store.origin(row) == Origin::kDescription && label) {
      std::string& description = details_in(whole_, *label).description;
      if (!description.empty() && route_texts_.contains(*label))
        refuse(
            fmt::format("it has learned another description of {}; put that one in the data", shown(label)));
      description.append(description.empty() ? "" : " ").append(text);
    }
    if (store.origin(row) != Origin::kExample) return;
    if (const auto other = by_hash_.find(hash_of(store.request(row))); other != by_hash_.end()) {
      refuse(fmt::format("it has learned {} for '{}', and {} says {}; correct the data or the router",
                         shown(label), excerpt(text), place_of(*other->second), shown(other->second->route)));
    }
    whole_.examples.push_back(example_at(store, row, old_.info.routes));
    whole_.examples.back().route = label;
  }

  std::filesystem::path file_;
  const StoredRows& old_;
  const std::vector<RouteDetails>& given_routes_;
  Dataset whole_;
  RouteTexts route_texts_;  // of the data as it was given, as are the labels and the hashes
  RouteMapping mapping_;
  std::set<std::string> trained_;
  Labels labels_;
  std::map<std::int64_t, const Example*> by_hash_;
};

}  // namespace

void check_nothing_is_lost(const std::filesystem::path& file, const RouterInfo& info,
                           const ExampleStore& examples, Lineage& lineage) {
  const std::optional<StoredRows> old = rows_in(file);
  if (!old || lineage.has(old->info.version) || !has_learned(*old)) return;
  const RouteTexts route_texts = route_texts_of(examples, info.routes);
  Labels labels = labels_of(route_texts);
  const std::vector<std::int64_t> hashes = examples.hashes();
  for (const std::size_t row : example_rows(examples)) {
    if (examples.route(row) == kNoRoute) labels.emplace(hashes[row], std::nullopt);
  }
  const RouteMapping mapping(route_texts_of(old->examples, old->info.routes), route_texts);
  std::size_t lost = rows_lacking(*old, mapping, route_texts, labels).size();
  for (const RouteDetails& former : old->info.details)
    lost += details_lacking(former, mapping.name_now(former.name), info.details).empty() ? 0 : 1;
  if (lost > 0) {
    fail(
        "{}: has learned what this router lacks ({} of its rows); save under another name, or use the option "
        "overwrite to discard that",
        file.string(), lost);
  }
}

}  // namespace turnout::routing

namespace turnout {

using namespace routing;

std::size_t add_learned(const std::filesystem::path& file, Dataset& dataset) {
  const std::optional<StoredRows> old = rows_in(file);
  if (!old || (!has_learned(*old) && !has_guards(*old))) return 0;
  Carrier carrier(file, *old, dataset);
  const std::size_t added = carrier.add_all();
  dataset = carrier.take_data();
  return added;
}

std::map<std::string, double> lowered_guards(const std::filesystem::path& file, const Dataset& dataset) {
  constexpr double kRounding = 1e-6;  // the file holds floats
  const std::optional<StoredRows> old = rows_in(file);
  if (!old || !has_guards(*old)) return {};
  const RouteTexts route_texts = route_texts_of(dataset);
  const RouteMapping mapping(route_texts_of(old->examples, old->info.routes), route_texts);
  if (!mapping.is_related) return {};
  std::map<std::string, double> lowered;
  for (const RouteDetails& former : old->info.details) {
    if (!former.min_confidence) continue;
    const std::string& heir = mapping.name_now(former.name);
    const double now = details_of(heir, dataset.routes).min_confidence.value_or(0);
    if (route_texts.contains(heir) && now < *former.min_confidence - kRounding)
      lowered[heir] = std::max(lowered[heir], *former.min_confidence);
  }
  return lowered;
}

}  // namespace turnout

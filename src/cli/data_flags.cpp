#include "cli/data_flags.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "cli/console.h"
#include "data/importers/formats.h"
#include "data/tables/names.h"

namespace turnout::cli {
namespace {

void write_each_note(const Dataset& dataset) {
  for (const Source& source : dataset.sources) cli::write_notes(source);
}

class Spellings {
 public:
  explicit Spellings(const std::vector<std::string>& routes) : routes_(routes) {
    for (const std::string& route : routes) by_form_.emplace(data::folded(route), route);
  }

  void adopt(std::string& label) {
    if (std::ranges::binary_search(routes_, label)) return;
    const std::string form = data::folded(label);
    if (by_form_.count(form) != 1) return;
    const std::string& route = by_form_.find(form)->second;
    if (told_.insert(label).second)
      write_message(fmt::format("took '{}' for the route '{}'", excerpt(label), excerpt(route)));
    label = route;
  }

 private:
  const std::vector<std::string>& routes_;
  std::multimap<std::string, std::string> by_form_;
  std::set<std::string> told_;
};

void find_parents(Dataset& dataset, const std::vector<std::string>& routes) {
  const auto is_known = [&](const std::string& name) { return std::ranges::binary_search(routes, name); };
  std::map<std::string, bool> is_parent;
  for (const Example& example : dataset.examples) {
    if (!example.route || is_known(*example.route)) continue;
    bool& so_far = is_parent.try_emplace(*example.route, true).first->second;
    so_far = so_far && !example.file.empty() && example.request.messages.size() == 1 &&
             is_known(example.request.messages[0].content);
  }
  std::erase_if(is_parent, [](const auto& entry) { return !entry.second; });
  const auto names_a_child = [&](const Example& example) {
    return example.route && is_parent.contains(*example.route);
  };
  std::erase_if(dataset.routes, [&](const RouteDetails& route) { return is_parent.contains(route.name); });
  for (const Example& example : dataset.examples) {
    if (names_a_child(example))
      dataset.routes.push_back({.name = example.request.messages[0].content, .parent = *example.route});
  }
  std::erase_if(dataset.examples, names_a_child);
  for (const auto& entry : is_parent)
    write_message(fmt::format("took '{}' for the parent of the routes under it", excerpt(entry.first)));
}

}  // namespace

void add_read_options(Flags& flags, ReadOptions& options) {
  flags.string({"--text-column", "NAME", "The column or key that has the texts"}, options.text_column);
  flags.string({"--label-column", "NAME", "The one that has their routes"}, options.label_column);
  flags.string({"--sheet", "NAME", "The sheet of a workbook to read"}, options.sheet);
}

Dataset read_data(const std::vector<std::string>& files, const ReadOptions& options, bool may_lack_names) {
  const std::vector<std::filesystem::path> paths(files.begin(), files.end());
  Dataset dataset =
      may_lack_names ? data::combine(data::read_each(paths, options)) : read_dataset(paths, options);
  write_each_note(dataset);
  return dataset;
}

std::vector<Example> read_labelled(const std::vector<std::string>& files, const ReadOptions& options) {
  Dataset dataset = read_dataset({files.begin(), files.end()}, options);
  data::require_examples(dataset);
  write_each_note(dataset);
  return std::move(dataset.examples);
}

Dataset read_held_out(const std::vector<std::string>& files, const ReadOptions& options) {
  Dataset dataset = read_data(files, options, /*may_lack_names=*/true);
  data::require_examples(dataset);
  return dataset;
}

Traffic read_log(const std::string& file, std::size_t most, unsigned seed, const ReadOptions& options) {
  Traffic traffic = read_traffic(file, most, seed, options);
  write_layout(traffic.source);
  write_notes(traffic.source);
  return traffic;
}

void write_layout(const Source& source) {
  if (!source.layout.empty())
    write_message(fmt::format("{}: {}; {}", source.file, source.format, source.layout));
}

void write_notes(const Source& source) {
  for (const std::string& note : source.notes) write_message(fmt::format("{}: {}", source.file, note));
}

void warn_of_alike_routes(const Dataset& dataset) {
  std::set<std::string> routes;
  for (const RouteDetails& route : dataset.routes) routes.insert(route.name);
  for (const Example& example : dataset.examples) {
    if (example.route) routes.insert(*example.route);
  }
  std::map<std::string, std::string_view> by_form;
  for (const std::string& route : routes) {
    std::string form = data::folded(route);
    const auto [first, is_new] = by_form.emplace(form.erase(form.find_last_not_of(". ") + 1), route);
    if (is_new) continue;
    write_message(
        fmt::format("'{}' and '{}' are two routes; if they are meant as one, write their labels alike",
                    excerpt(first->second), excerpt(route)));
  }
}

void match_known_spellings(std::vector<Example>& examples, const std::vector<std::string>& routes) {
  Spellings spellings(routes);
  for (Example& example : examples) {
    if (example.route) spellings.adopt(*example.route);
  }
}

void match_known_routes(Dataset& dataset, const std::vector<std::string>& routes) {
  if (std::ranges::any_of(dataset.sources,
                          [](const Source& source) { return source.format.starts_with("JSON Lines"); }))
    return;
  match_known_spellings(dataset.examples, routes);
  Spellings spellings(routes);
  for (RouteDetails& route : dataset.routes) spellings.adopt(route.name);
  find_parents(dataset, routes);
}

}  // namespace turnout::cli

#include "cli/data_flags.h"

#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

#include "base/utf8.h"
#include "cli/console.h"
#include "data/importers/formats.h"
#include "data/tables/names.h"

namespace turnout::cli {
namespace {

void write_notes(const Dataset& dataset) {
  for (const Source& source : dataset.sources) {
    for (const std::string& note : source.notes) write_message(fmt::format("{}: {}", source.file, note));
  }
}

}  // namespace

void add_read_options(Flags& flags, ReadOptions& options) {
  flags.string({"--text-column", "NAME", "The column or key of DATA that has the texts"},
               options.text_column);
  flags.string({"--label-column", "NAME", "The one that has their routes"}, options.label_column);
  flags.string({"--sheet", "NAME", "The sheet of a workbook to read"}, options.sheet);
}

Dataset read_data(const std::vector<std::string>& files, const ReadOptions& options) {
  Dataset dataset = read_dataset({files.begin(), files.end()}, options);
  write_notes(dataset);
  return dataset;
}

std::vector<Example> read_labelled(const std::vector<std::string>& files, const ReadOptions& options) {
  Dataset dataset = read_dataset({files.begin(), files.end()}, options);
  data::require_examples(dataset);
  write_notes(dataset);
  return std::move(dataset.examples);
}

Dataset read_held_out(const std::vector<std::string>& files, const ReadOptions& options) {
  Dataset dataset = data::combine(data::read_each({files.begin(), files.end()}, options));
  data::require_examples(dataset);
  write_notes(dataset);
  return dataset;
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

}  // namespace turnout::cli

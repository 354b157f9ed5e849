#include <algorithm>
#include <filesystem>
#include <iterator>
#include <map>
#include <tuple>

#include "base/fail.h"
#include "base/utf8.h"
#include "data/importers/formats.h"
#include "data/tables/names.h"

namespace turnout::data {
namespace {

template <typename Visit>
void for_each_label(FileReading& reading, const Visit& visit) {
  for (FileReading::Route& route : reading.routes) visit(route.details.name);
  for (Example& example : reading.examples) {
    if (example.route) visit(*example.route);
  }
}

std::set<std::string> labels_of(FileReading& reading) {
  std::set<std::string> labels;
  for_each_label(reading, [&](const std::string& label) { labels.insert(label); });
  return labels;
}

// If what a map lists are the other files' routes, its keys are their parents.
void take_as_parents(FileReading& map, const std::map<std::string, std::set<const FileReading*>>& owners) {
  const auto is_others = [&](const auto& route) {
    return route.second.size() > 1 || !route.second.contains(&map);
  };
  const auto known = static_cast<std::size_t>(std::ranges::count_if(owners, is_others));
  const auto text = [](const Example& item) -> const std::string& {
    return item.request.messages[0].content;
  };
  const auto is_known = [&](const Example& item) {
    const auto route = owners.find(folded(text(item)));
    return item.route && route != owners.end() && is_others(*route);
  };
  const auto matches = static_cast<std::size_t>(std::ranges::count_if(map.examples, is_known));
  const bool has_phrases = std::ranges::any_of(map.examples, looks_like_phrase, text);
  if (2 * matches <= map.examples.size() && (has_phrases || 2 * matches <= known)) {
    if (!has_phrases)
      map.note("took its single words for examples; if they are routes, give their files as well");
    return;
  }
  map.routes.clear();
  for (const Example& item : map.examples) {
    if (is_known(item)) {
      map.add_route({.name = text(item), .parent = *item.route}, item.line);
    } else {
      map.note("skipped a name that is no route of the other files", item.line);
    }
  }
  map.examples.clear();
  map.source.layout = "a list of routes for each parent";
  map.note(fmt::format("names routes of the other files, so it gives {} of them parents, and no examples",
                       matches));
}

void find_parents(std::vector<FileReading>& readings) {
  if (std::ranges::none_of(readings, &FileReading::may_list_children)) return;
  std::map<std::string, std::set<const FileReading*>> owners;  // of each route
  for (FileReading& reading : readings) {
    for (const std::string& label : labels_of(reading)) owners[folded(label)].insert(&reading);
  }
  for (FileReading& reading : readings) {
    if (reading.may_list_children) take_as_parents(reading, owners);
  }
}

// Two servers may each have a tool called "search".
void qualify_tools(std::vector<FileReading>& readings) {
  std::map<std::string, std::set<std::string>> descriptions;
  for (const FileReading& reading : readings) {
    if (!reading.lists_tools) continue;
    for (const auto& [tool, line] : reading.routes) descriptions[tool.name].insert(tool.description);
  }
  std::map<std::filesystem::path, int> stems;
  for (const FileReading& reading : readings)
    stems[std::filesystem::path(reading.source.file).stem()] += reading.lists_tools;
  for (FileReading& reading : readings) {
    if (!reading.lists_tools) continue;
    const std::filesystem::path file = reading.source.file;
    const std::filesystem::path server = stems[file.stem()] > 1 ? file.parent_path().filename() : file.stem();
    for (auto& [tool, line] : reading.routes) {
      if (descriptions[tool.name].size() < 2) continue;
      tool.name = (server / tool.name).string();
      reading.note(fmt::format("put '{}/' before a tool whose name is in another list too", server.string()),
                   line);
    }
  }
}

void target_models(std::vector<FileReading>& readings) {
  std::set<std::string> models;
  for (const FileReading& reading : readings) models.insert(reading.models.begin(), reading.models.end());
  for (FileReading& reading : readings) {
    for (auto& [route, line] : reading.routes) {
      if (reading.may_name_models && route.target.empty() && models.contains(route.name))
        route.target = route.name;
    }
  }
}

struct Spelling {
  bool is_exact = false;
  bool is_declared = false;
  std::size_t uses = 0;
  std::size_t order = 0;

  bool beats(const Spelling& other) const {
    return std::tie(is_exact, is_declared, uses, other.order) >
           std::tie(other.is_exact, other.is_declared, other.uses, order);
  }
};

std::map<std::string, Spelling> count_spellings(std::vector<FileReading>& readings) {
  std::map<std::string, Spelling> spellings;
  for (FileReading& reading : readings) {
    // Two spellings that one list declares side by side are meant as two routes.
    std::map<std::string, int> declared;
    for (const std::string& name : reading.declared) ++declared[folded(name)];
    for_each_label(reading, [&](const std::string& label) {
      Spelling& spelling = spellings.try_emplace(label, Spelling{.order = spellings.size()}).first->second;
      ++spelling.uses;
      spelling.is_exact |= reading.exact.contains(label);
    });
    for (const std::string& name : reading.declared) {
      const auto spelling = spellings.find(name);
      if (spelling == spellings.end()) continue;
      spelling->second.is_declared = true;
      spelling->second.is_exact |= declared[folded(name)] > 1;
    }
  }
  return spellings;
}

void merge_spellings(std::vector<FileReading>& readings) {
  const std::map<std::string, Spelling> spellings = count_spellings(readings);
  std::map<std::string, std::string> best;  // by folded form
  for (const auto& [label, spelling] : spellings) {
    std::string& leader = best.try_emplace(folded(label), label).first->second;
    if (spelling.beats(spellings.at(leader))) leader = label;
  }
  std::map<std::string, std::string> changes;
  for (const auto& [label, spelling] : spellings) {
    const std::string& leader = best.at(folded(label));
    if (!spelling.is_exact && leader != label) changes[label] = leader;
  }
  if (changes.empty()) return;
  for (FileReading& reading : readings) {
    const auto respell = [&](std::string& label) {
      const auto change = changes.find(label);
      if (change == changes.end()) return;
      reading.note(fmt::format("merged the label '{}' into '{}'", excerpt(label), excerpt(change->second)));
      label = change->second;
    };
    for_each_label(reading, respell);
    for (Example& example : reading.examples) {
      if (example.request.current_route) respell(*example.request.current_route);
    }
  }
}

// Rows may add to what is known of a route. They may not disagree, or their order would decide.
void merge(const RouteDetails& row, std::string_view where, RouteDetails& known) {
  const auto take = [&]<typename Field>(std::string_view field, const Field& given, Field& kept) {
    if (given == Field()) return;
    if (kept != Field() && kept != given) {
      fail(R"({}: an earlier row gives '{}' another "{}"; keep one)", where, excerpt(row.name), field);
    }
    kept = given;
  };
  known.name = row.name;
  take("description", row.description, known.description);
  take("min_confidence", row.min_confidence, known.min_confidence);
  take("tools", row.tools, known.tools);
  take("parent", row.parent, known.parent);
  take("target", row.target, known.target);
  take("metadata", row.metadata, known.metadata);
}

Source summarise(FileReading& reading) {
  Source source = reading.source;
  std::set<std::string> routes = labels_of(reading);
  for (const Example& row : reading.examples) {
    ++(row.route || !row.outcomes.empty() ? source.examples : source.negatives);
    source.outcomes += row.outcomes.size();
    for (const ModelOutcome& outcome : row.outcomes) routes.insert(outcome.model);
  }
  source.routes = routes.size();
  source.notes = reading.notes();
  return source;
}

void check_option(const std::vector<FileReading>& readings, std::string ReadOptions::* option,
                  std::string_view flag, std::string_view thing) {
  const std::string& given = readings[0].options.*option;
  if (given.empty()) return;
  if (std::ranges::any_of(readings,
                          [&](const FileReading& reading) { return reading.used.*option == given; }))
    return;
  fail<UsageError>("{}: {} no {} '{}'; check its spelling, or leave it out", flag,
                   readings.size() == 1 ? readings[0].source.file + " has" : "the files have", thing,
                   excerpt(given));
}

}  // namespace

void check_options_were_used(const std::vector<FileReading>& readings) {
  if (readings.empty()) return;
  check_option(readings, &ReadOptions::text_column, "--text-column", "column or key");
  check_option(readings, &ReadOptions::label_column, "--label-column", "column or key");
  check_option(readings, &ReadOptions::sheet, "--sheet", "sheet");
}

Dataset combine(std::vector<FileReading> readings) {
  if (readings.empty()) return {};
  find_parents(readings);
  qualify_tools(readings);
  target_models(readings);
  merge_spellings(readings);

  std::map<std::string, RouteDetails> routes;
  std::set<std::string> with_examples;
  for (const FileReading& reading : readings) {
    for (const auto& [details, line] : reading.routes)
      merge(details, reading.where(line), routes[details.name]);
    for (const Example& example : reading.examples) with_examples.insert(example.route.value_or(""));
  }
  if (routes.empty() && with_examples.empty()) {
    const std::vector<std::string> notes = readings[0].notes();
    fail("{}: has no examples{}; {}", readings[0].source.file,
         readings.size() > 1 ? ", nor have the others" : "", notes.empty() ? "add some" : notes[0]);
  }
  const auto is_only_named = [](const RouteDetails& route) { return route == RouteDetails{route.name}; };
  std::erase_if(routes, [&](const auto& route) {
    return is_only_named(route.second) && with_examples.contains(route.first);
  });

  Dataset dataset;
  for (FileReading& reading : readings) {
    // A stray line can make such a route, and nothing else would show it.
    std::vector<std::string> only_named;
    for (const std::string& label : labels_of(reading)) {
      if (routes.contains(label) && is_only_named(routes[label])) only_named.push_back(label);
    }
    if (!only_named.empty()) reading.note("there is only a name to go by for " + quoted_list(only_named));
    dataset.sources.push_back(summarise(reading));
    std::ranges::move(std::exchange(reading.examples, {}), std::back_inserter(dataset.examples));
  }
  for (auto& [name, details] : routes) dataset.routes.push_back(std::move(details));
  return dataset;
}

}  // namespace turnout::data

#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "turnout/request.h"

namespace turnout {

// How one model did on a request.
struct ModelOutcome {
  std::string model;
  double score = 0;                     // from 0 to 1
  std::optional<double> cost{};         // in any unit, the same in all rows
  std::optional<double> probability{};  // the chance with which this model was picked, if the log has it

  bool operator==(const ModelOutcome&) const = default;
};

// A request and the route that should get it, or else how some models did on it.
struct Example {
  Request request;
  std::optional<std::string> route;  // none: the request belongs to no route
  std::string file{};                // where it was read, for messages; may be empty
  std::size_t line = 0;              // from 1
  // The row's other strings, numbers and booleans, as text of at most 256 bytes, sorted by name.
  std::vector<std::pair<std::string, std::string>> fields{};
  // If there are any, `route` is unset, and training makes a router of outcomes, whose routes are the models.
  // A log gives an example for each call; training joins those of one request.
  std::vector<ModelOutcome> outcomes{};
};

// What is known of a route besides its examples.
struct RouteDetails {
  std::string name;
  std::string description{};               // counts as an example
  std::optional<double> min_confidence{};  // below this it is ambiguous; such a route never leaves early
  std::vector<std::string> tools{};        // each a name, or "name: description"
  std::string parent{};  // what the route is a part of, such as the agent of a skill; it need not be a route
  std::string target{};  // where its requests go, such as a model or an address; turnout only passes it on
  std::string metadata{};  // a JSON object on one line, or nothing; passed on too
  bool learned = false;    // set by add_learned(): the description, or the route, is in no data
  // Those of min_confidence, parent, target and metadata that a lesson has changed, so that no data has them.
  std::set<std::string> learned_keys{};

  bool operator==(const RouteDetails&) const = default;
};

// How one file was understood.
struct Source {
  std::string file;
  std::string format{};  // such as "CSV (semicolons, Windows-1252)"
  std::string
      layout{};  // such as "a row for each example; text in 'Utterance', label in 'Intent'"; may be empty
  std::size_t examples = 0;  // of routes
  std::size_t negatives = 0;
  std::size_t routes = 0;
  std::vector<std::string> notes{};  // a sentence on each kind of thing that was skipped, ignored or merged
  std::size_t outcomes = 0;          // with these, `examples` counts their rows and `routes` their models
};

struct Dataset {
  std::vector<Example> examples;
  std::vector<RouteDetails> routes;  // those that are described or only named, each once, sorted
  std::vector<Source> sources{};
};

// Whatever is left empty is found from the file.
struct ReadOptions {
  std::string text_column{};  // a header or a key
  std::string label_column{};
  std::string sheet{};  // of a workbook
};

// Reads files and folders, in order, in any of the formats of docs/data.md. Throws an Error that names the
// file and line of the first fault.
Dataset read_dataset(const std::vector<std::filesystem::path>& files, const ReadOptions& options = {});

// The examples alone. Throws if there are none.
std::vector<Example> read_examples(const std::vector<std::filesystem::path>& files,
                                   const ReadOptions& options = {});

enum class DataFormat { kCsv, kYaml, kJsonLines };

// The contents of a file from which read_dataset() gives the same examples, fields and routes.
std::string to_text(const Dataset& dataset, DataFormat format);

}  // namespace turnout

// What one file holds, before it is joined with the others.
#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/syntax/encoding.h"
#include "data/syntax/value.h"
#include "turnout/examples.h"

namespace turnout::data {

class FileReading {
 public:
  struct Route {
    RouteDetails details;
    std::size_t line = 0;
  };

  FileReading(std::string file, ReadOptions given) : options(std::move(given)), source{std::move(file)} {}

  std::string where(std::size_t line) const;

  void add_example(Example example, std::size_t line);
  void add_route(RouteDetails details, std::size_t line);
  // Adds an entry of a list of routes, whose spelling counts for more than a label's.
  void declare_route(RouteDetails details, std::size_t line);

  // A note that comes again is counted, and not repeated. Line 0 is the whole file.
  void note(std::string_view what, std::size_t line = 0);
  void note_ignored(const Value& entry);
  void note_conversion(const Conversion& conversion);
  // For a row of a file from `turnout label`.
  void note_unlabelled(std::size_t line);
  std::vector<std::string> notes() const;

  ReadOptions options;
  ReadOptions used;  // those of the options that named something in this file
  Source source;     // without its counts and notes
  std::vector<Example> examples;
  std::vector<Route> routes;
  std::set<std::string> declared;
  std::set<std::string> exact;  // spellings that are never merged into another

  std::string encoding;  // empty for UTF-8
  bool has_unlabelled = false;
  bool is_json_lines = false;
  // These mark what can be settled only once the other files have been read.
  bool may_list_children = false;  // a map of lists: of examples, or of each parent's routes
  bool lists_tools = false;        // whose names are unique only within the file
  bool may_name_models = false;    // its routes are their own targets if they are among a gateway's `models`
  std::set<std::string> models;

 private:
  struct Note {
    std::string what;
    std::size_t line;
    std::size_t count = 1;
  };

  void count_kept(std::size_t bytes);

  std::vector<Note> notes_;
  std::size_t kept_bytes_ = 0;
};

// Makes "CSV (semicolons)" into "CSV (semicolons, UTF-16, gzip)".
std::string format_with(std::string format, std::string_view encoding, bool is_gzip);

// Keeps a value as Example::fields has it. The caller sorts them.
void add_field(std::string_view name, std::string_view value, Example& example);

}  // namespace turnout::data

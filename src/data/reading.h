// What one file holds, before it is joined with the others.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "turnout/error.h"
#include "turnout/examples.h"

namespace turnout::data {

// The file is about something else. In a folder, it is passed over.
class NoRoutes : public Error {
 public:
  using Error::Error;
};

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
  // The same for an entry of a list of routes, whose spelling counts for more than a label's.
  void declare_route(RouteDetails details, std::size_t line);

  // Notes of the same words are counted, and not repeated. Line 0 is the whole file.
  void note(std::string_view what, std::size_t line = 0);
  std::vector<std::string> notes() const;

  ReadOptions options;
  ReadOptions used;  // those of the options that named something in this file
  Source source;     // without its counts and notes
  std::vector<Example> examples;
  std::vector<Route> routes;
  std::set<std::string> declared;
  std::set<std::string> exact;  // spellings that are never merged into another

  bool is_json_lines = false;
  // What only the other files can settle.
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

  void charge(std::size_t bytes);

  std::vector<Note> notes_;
  std::size_t kept_bytes_ = 0;
};

// Keeps a value as Example::fields has it. The caller sorts them.
void add_field(std::string_view name, std::string_view value, Example& example);

// A misspelt option must not pass, but one that suits only some of the files may.
void check_options_were_used(const std::vector<FileReading>& readings);

// Joins the files, settling spellings, parents and each route's details. Throws if they hold nothing.
Dataset combine(std::vector<FileReading> readings);

}  // namespace turnout::data

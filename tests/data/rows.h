// What was read, in forms that are short to compare.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "data/importers/formats.h"
#include "support/support.h"
#include "turnout/examples.h"

namespace turnout {

inline std::ostream& operator<<(std::ostream& out, const RouteDetails& route) {
  return out << route.name << '|' << route.description << '|' << route.min_confidence.value_or(-1) << '|'
             << testing::PrintToString(route.tools) << '|' << route.parent << '|' << route.target << '|'
             << route.metadata;
}

}  // namespace turnout

namespace turnout::test {

using Strings = std::vector<std::string>;
using Routes = std::vector<RouteDetails>;

// "route: last text" for each example, with "-" for no route.
inline Strings rows_of(const Dataset& dataset) {
  Strings rows;
  for (const Example& example : dataset.examples)
    rows.push_back(example.route.value_or("-") + ": " + example.request.messages.back().content);
  return rows;
}

// All the notes, a line each.
inline std::string notes_of(const Dataset& dataset) {
  std::string notes;
  for (const Source& source : dataset.sources) {
    for (const std::string& note : source.notes) notes += note + '\n';
  }
  return notes;
}

// With no extension to go by.
inline Dataset read(std::string_view bytes, const ReadOptions& options = {}) {
  return data::read_bytes(bytes, "in", options);
}

inline void expect_refusal(std::string_view bytes, const std::string& cause,
                           const ReadOptions& options = {}) {
  EXPECT_THAT(error_of([&] { read(bytes, options); }), testing::HasSubstr(cause)) << bytes.substr(0, 200);
}

inline void expect_notes(const Dataset& dataset, const Strings& parts) {
  for (const std::string& part : parts) EXPECT_THAT(notes_of(dataset), testing::HasSubstr(part));
}

inline std::string repeated(std::string_view piece, std::size_t times) {
  std::string text;
  for (std::size_t i = 0; i < times; ++i) text += piece;
  return text;
}

}  // namespace turnout::test

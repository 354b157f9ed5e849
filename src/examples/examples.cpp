#include "turnout/examples.h"

#include <map>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "examples/line_reader.h"
#include "examples/row.h"

namespace turnout {
namespace {

[[noreturn]] void fail_for_no_examples(std::string_view file) {
  fail(R"({}: has no examples; write one a line, such as {{"text": "...", "label": "..."}})", file);
}

// Rows may add to what is known of a route. Were they let disagree, their order would decide.
void merge(const RouteDetails& row, std::string_view where, RouteDetails& known) {
  const auto take = [&]<typename Value>(std::string_view field, const Value& given, Value& kept) {
    if (given == Value()) return;
    if (kept != Value() && kept != given) {
      fail(R"({}: an earlier row gives '{}' another "{}"; keep one)", where, excerpt(row.name), field);
    }
    kept = given;
  };
  known.name = row.name;
  take("description", row.description, known.description);
  take("min_confidence", row.min_confidence, known.min_confidence);
  take("tools", row.tools, known.tools);
}

}  // namespace

Dataset read_dataset(const std::vector<std::filesystem::path>& files, const ReadOptions& /*options*/) {
  Dataset dataset;
  std::map<std::string, RouteDetails> routes;
  for (const std::filesystem::path& file : files) {
    LineReader lines(file);
    std::size_t rows = 0;
    while (const std::optional<Line> line = lines.next()) {
      const std::string where = fmt::format("{}:{}", lines.name(), line->number);
      check_length(*line, where);
      if (trim(line->text).empty()) continue;
      if (rows++ == 0) refuse_table(lines.name(), line->text);
      std::variant<Example, RouteDetails> row = parse_labelled_row(line->text, where);
      if (const RouteDetails* details = std::get_if<RouteDetails>(&row)) {
        merge(*details, where, routes[details->name]);
        continue;
      }
      Example& example = dataset.examples.emplace_back(std::get<Example>(std::move(row)));
      example.file = lines.name();
      example.line = line->number;
    }
    if (rows == 0) fail_for_no_examples(lines.name());
  }
  for (auto& [name, details] : routes) dataset.routes.push_back(std::move(details));
  return dataset;
}

std::vector<Example> read_examples(const std::vector<std::filesystem::path>& files,
                                   const ReadOptions& options) {
  std::vector<Example> examples = read_dataset(files, options).examples;
  if (examples.empty() && !files.empty()) {
    fail_for_no_examples(files[0] == "-" ? "stdin" : printable(files[0].string()));
  }
  return examples;
}

}  // namespace turnout

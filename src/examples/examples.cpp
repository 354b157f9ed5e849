#include "turnout/examples.h"

#include <utility>

#include "base/fail.h"
#include "examples/line_reader.h"
#include "examples/row.h"

namespace turnout {

std::vector<Example> read_examples(const std::vector<std::filesystem::path>& files) {
  std::vector<Example> examples;
  for (const std::filesystem::path& file : files) {
    LineReader lines(file);
    const std::size_t before = examples.size();
    while (const std::optional<Line> line = lines.next()) {
      const std::string where = fmt::format("{}:{}", lines.name(), line->number);
      check_length(*line, where);
      if (trim(line->text).empty()) continue;
      if (examples.size() == before) refuse_table(lines.name(), line->text);
      Example example = parse_example_row(line->text, where);
      example.file = lines.name();
      example.line = line->number;
      examples.push_back(std::move(example));
    }
    if (examples.size() == before) {
      fail(R"({}: has no examples; write one a line, such as {{"text": "...", "label": "..."}})",
           lines.name());
    }
  }
  return examples;
}

}  // namespace turnout

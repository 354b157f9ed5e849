#include "cli/data_flags.h"

namespace turnout::cli {

void add_read_options(Flags& flags, ReadOptions& options) {
  flags.string({"--text-column", "NAME", "The column or key of DATA that has the texts"},
               options.text_column);
  flags.string({"--label-column", "NAME", "The one that has their routes"}, options.label_column);
  flags.string({"--sheet", "NAME", "The sheet of a workbook to read"}, options.sheet);
}

Dataset read_data(const std::vector<std::string>& files, const ReadOptions& options) {
  return read_dataset({files.begin(), files.end()}, options);
}

std::vector<Example> read_labelled(const std::vector<std::string>& files, const ReadOptions& options) {
  return read_examples({files.begin(), files.end()}, options);
}

}  // namespace turnout::cli

// Every format of data that is text. What is read must come back from each format that we write.
#include <algorithm>

#include "data/importers/formats.h"
#include "fuzz.h"

namespace turnout::fuzz {

void try_input(std::string_view input) {
  Dataset dataset;
  if (!succeeds([&] { dataset = data::read_bytes(input, "input"); })) return;
  const auto is_same = [](const Example& a, const Example& b) {
    return a.request == b.request && a.route == b.route;
  };
  for (const DataFormat format : {DataFormat::kCsv, DataFormat::kYaml, DataFormat::kJsonLines}) {
    std::string text;
    if (!succeeds([&] { text = to_text(dataset, format); })) continue;
    require(
        std::ranges::is_permutation(data::read_bytes(text, "output").examples, dataset.examples, is_same));
  }
}

}  // namespace turnout::fuzz

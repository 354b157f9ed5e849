// The parts of an xlsx file, between '~' signs. They are zipped here, since a changed archive fails its
// checksums.
#include <array>

#include "base/utf8.h"
#include "data/importers/formats.h"
#include "data/zipped.h"
#include "fuzz.h"

namespace turnout::fuzz {

void try_input(std::string_view input) {
  constexpr std::array kNames{"xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/strings.xml",
                              "xl/sheet.xml"};
  std::map<std::string, std::string> members;
  for (const std::string_view part : split(input, '~')) {
    if (members.size() < kNames.size()) members.emplace(kNames.at(members.size()), part);
  }
  const std::string workbook = test::zipped(members, write_scratch("workbook", ""));
  succeeds([&] { data::read_bytes(workbook, "input"); });
}

}  // namespace turnout::fuzz

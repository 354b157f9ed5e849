// Makes small xlsx files.
#pragma once

#include <fmt/core.h>

#include "data/rows.h"
#include "data/zipped.h"

namespace turnout::test {

inline std::string zipped(const std::map<std::string, std::string>& members) {
  const TempDir folder;
  return test::zipped(members, folder / "zip");
}

struct Sheet {
  std::string name;
  std::string xml;
  std::string state = "visible";
};

inline std::string workbook(const std::vector<Sheet>& sheets, const std::string& strings = "<sst/>") {
  std::map<std::string, std::string> members = {{"xl/strings.xml", strings}};
  std::string list;
  std::string links = R"(<Relationship Id="s" Type="x/sharedStrings" Target="/xl/strings.xml"/>)";
  for (const auto& [name, xml, state] : sheets) {
    list += fmt::format(R"(<x:sheet name="{0}" state="{1}" r:id="{0}"/>)", name, state);
    links += fmt::format(R"(<Relationship Id="{0}" Target="sheets/{0}.xml"/>)", name);
    members["xl/sheets/" + name + ".xml"] = "<worksheet>" + xml + "</worksheet>";
  }
  members["xl/workbook.xml"] = "<x:workbook>" + list + "</x:workbook>";
  members["xl/_rels/workbook.xml.rels"] = "<Relationships>" + links + "</Relationships>";
  return zipped(members);
}

inline std::string row(const Strings& cells) {
  std::string xml = "<row>";
  for (const std::string& cell : cells) xml += R"(<c t="inlineStr"><is><t>)" + cell + "</t></is></c>";
  return xml + "</row>";
}

}  // namespace turnout::test

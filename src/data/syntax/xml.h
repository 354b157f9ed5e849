#pragma once

#include <functional>
#include <string_view>

namespace turnout::data {

// Names are without their prefixes, which each program chooses for itself.
struct XmlElement {
  std::string_view name;
  const char** attributes;

  // Gives an attribute's value, or an empty text if the element lacks it.
  std::string_view operator[](std::string_view attribute) const;
};

struct XmlEvents {
  std::function<void(const XmlElement&)> start;
  std::function<void(std::string_view name)> end{};
  std::function<void(std::string_view piece)> text{};
};

// The events may throw. A document type, and so any entity of its own, is refused.
void parse_xml(std::string_view xml, std::string_view where, const XmlEvents& events);

}  // namespace turnout::data

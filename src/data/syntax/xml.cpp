#include "data/syntax/xml.h"

#include <expat.h>

#include <exception>
#include <memory>
#include <new>

#include "base/fail.h"
#include "data/syntax/limits.h"

namespace turnout::data {
namespace {

std::string_view without_prefix(std::string_view name) {
  return name.substr(name.find(':') + 1);
}

struct XmlParse {
  XML_Parser parser;
  std::string_view where;
  const XmlEvents& events;
  std::size_t depth = 0;
  std::exception_ptr error{};
};

// An exception must not pass through the C library.
template <typename Action>
void guarded(void* data, const Action& action) {
  XmlParse& parse = *static_cast<XmlParse*>(data);
  if (parse.error) return;
  try {
    action(parse);
  } catch (...) {
    parse.error = std::current_exception();
    XML_StopParser(parse.parser, XML_FALSE);
  }
}

void on_start(void* data, const char* name, const char** attributes) {
  guarded(data, [&](XmlParse& parse) {
    if (++parse.depth > kMaxDepth)
      fail("{}: its XML is nested more than {} deep; save it again", parse.where, kMaxDepth);
    parse.events.start({without_prefix(name), attributes});
  });
}

void on_end(void* data, const char* name) {
  guarded(data, [&](XmlParse& parse) {
    --parse.depth;
    if (parse.events.end) parse.events.end(without_prefix(name));
  });
}

void on_text(void* data, const char* text, int bytes) {
  guarded(data, [&](const XmlParse& parse) {
    if (parse.events.text) parse.events.text({text, static_cast<std::size_t>(bytes)});
  });
}

void on_doctype(void* data, const char* /*name*/, const char* /*system*/, const char* /*id*/,
                int /*has_subset*/) {
  guarded(data, [](const XmlParse& parse) {
    fail("{}: its XML has a DOCTYPE, which no workbook has; save it again", parse.where);
  });
}

}  // namespace

std::string_view XmlElement::operator[](std::string_view attribute) const {
  for (const char** pair = attributes; *pair != nullptr; pair += 2) {
    if (without_prefix(pair[0]) == attribute) return pair[1];
  }
  return {};
}

void parse_xml(std::string_view xml, std::string_view where, const XmlEvents& events) {
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(XML_ParserCreate(nullptr),
                                                                            XML_ParserFree);
  if (!parser) throw std::bad_alloc();
  XmlParse parse{parser.get(), where, events};
  XML_SetUserData(parser.get(), &parse);
  XML_SetElementHandler(parser.get(), on_start, on_end);
  XML_SetCharacterDataHandler(parser.get(), on_text);
  XML_SetStartDoctypeDeclHandler(parser.get(), on_doctype);
  const XML_Status status = XML_Parse(parser.get(), xml.data(), static_cast<int>(xml.size()), XML_TRUE);
  if (parse.error) std::rethrow_exception(parse.error);
  if (status != XML_STATUS_OK) fail("{}: its XML is damaged; save it again", where);
}

}  // namespace turnout::data

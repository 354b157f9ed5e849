#include "data/xml.h"

#include <expat.h>

#include <exception>
#include <memory>
#include <new>

#include "base/fail.h"
#include "base/lazy_library.h"
#include "data/read_limits.h"

namespace turnout::data {
namespace {

struct Expat {
  LazyLibrary library{"libexpat", 1, TURNOUT_LIBRARY_FOLDER, "reading xlsx files"};
  decltype(&XML_ParserCreate) create = TURNOUT_FIND(library, XML_ParserCreate);
  decltype(&XML_ParserFree) destroy = TURNOUT_FIND(library, XML_ParserFree);
  decltype(&XML_SetUserData) set_data = TURNOUT_FIND(library, XML_SetUserData);
  decltype(&XML_SetElementHandler) on_element = TURNOUT_FIND(library, XML_SetElementHandler);
  decltype(&XML_SetCharacterDataHandler) on_text = TURNOUT_FIND(library, XML_SetCharacterDataHandler);
  decltype(&XML_SetStartDoctypeDeclHandler) on_doctype =
      TURNOUT_FIND(library, XML_SetStartDoctypeDeclHandler);
  decltype(&XML_Parse) parse = TURNOUT_FIND(library, XML_Parse);
  decltype(&XML_StopParser) stop = TURNOUT_FIND(library, XML_StopParser);
};

const Expat& expat() {
  static const Expat functions;
  return functions;
}

std::string_view without_prefix(std::string_view name) {
  return name.substr(name.find(':') + 1);
}

struct Parse {
  XML_Parser parser;
  std::string_view where;
  const XmlEvents& events;
  std::size_t depth = 0;
  std::exception_ptr error{};
};

// An exception must not pass through the C library.
template <typename Action>
void guarded(void* data, const Action& action) {
  Parse& parse = *static_cast<Parse*>(data);
  if (parse.error) return;
  try {
    action(parse);
  } catch (...) {
    parse.error = std::current_exception();
    expat().stop(parse.parser, XML_FALSE);
  }
}

void on_start(void* data, const char* name, const char** attributes) {
  guarded(data, [&](Parse& parse) {
    if (++parse.depth > kMaxDepth)
      fail("{}: its XML is nested more than {} deep; save it again", parse.where, kMaxDepth);
    parse.events.start({without_prefix(name), attributes});
  });
}

void on_end(void* data, const char* name) {
  guarded(data, [&](Parse& parse) {
    --parse.depth;
    if (parse.events.end) parse.events.end(without_prefix(name));
  });
}

void on_text(void* data, const char* text, int bytes) {
  guarded(data, [&](const Parse& parse) {
    if (parse.events.text) parse.events.text({text, static_cast<std::size_t>(bytes)});
  });
}

void on_doctype(void* data, const char* /*name*/, const char* /*system*/, const char* /*id*/,
                int /*has_subset*/) {
  guarded(data, [](const Parse& parse) {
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
  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(expat().create(nullptr),
                                                                            expat().destroy);
  if (!parser) throw std::bad_alloc();
  Parse parse{parser.get(), where, events};
  expat().set_data(parser.get(), &parse);
  expat().on_element(parser.get(), on_start, on_end);
  expat().on_text(parser.get(), on_text);
  expat().on_doctype(parser.get(), on_doctype);
  const XML_Status status = expat().parse(parser.get(), xml.data(), static_cast<int>(xml.size()), XML_TRUE);
  if (parse.error) std::rethrow_exception(parse.error);
  if (status != XML_STATUS_OK) fail("{}: its XML is damaged; save it again", where);
}

}  // namespace turnout::data

// Reads the intents of Rasa's training data.

#include <fmt/format.h>

#include "base/utf8.h"
#include "data/importers/importers.h"
#include "data/syntax/white_space.h"

namespace turnout::data {
namespace {

// Keeps "Oslo" of [Oslo](city), [Oslo]{"entity": "city"} and [Oslo][{"entity": "city"}].
std::string without_entities(std::string_view text) {
  std::string plain;
  for (std::size_t close = 0; (close = text.find(']')) != std::string_view::npos;) {
    const std::string_view after = text.substr(close + 1);
    const std::size_t open = text.rfind('[', close);
    const std::string_view ending = after.starts_with('(')    ? ")"
                                    : after.starts_with('{')  ? "}"
                                    : after.starts_with("[{") ? "]"
                                                              : "";
    const std::size_t end = open == std::string_view::npos || ending.empty() ? 0 : after.find(ending);
    if (end == std::string_view::npos) break;
    if (end == 0) {
      plain += text.substr(0, close + 1);
      text = after;
    } else {
      plain.append(text.substr(0, open)).append(text.substr(open + 1, close - open - 1));
      text = after.substr(end + 1);
    }
  }
  return plain.append(text);
}

void read_rasa_intent(const Value& block, FileReading& reading) {
  const std::optional<std::string> route = route_named(required_text(block, "intent", reading));
  if (route) reading.add_route({*route}, block.line);
  const auto add = [&](std::string_view text, std::size_t line) {
    if (trim_spaces(text).empty()) {
      reading.note("skipped an example that has no text", line);
    } else {
      reading.add_example({without_entities(trim_spaces(text)), route}, line);
    }
  };
  for (const Value& entry : block.items) {
    if (entry.key != "intent" && entry.key != "examples") reading.note_ignored(entry);
    if (entry.key != "examples") continue;
    for (const Value& item : entry.items) add(item.is_map() ? item.text_of("text") : item.text, item.line);
    std::size_t line = entry.line;
    for (const std::string_view written : split(entry.text, '\n')) {
      ++line;
      const std::string_view text = trim_spaces(written);
      if (text.starts_with('-')) {
        add(text.substr(1), line);
      } else if (!text.empty()) {
        reading.note("skipped a line of examples that does not start with '-'", line);
      }
    }
  }
}

bool is_rasa(const Value& document) {
  if (any_has_key(document.items_of("nlu"), {"intent", "synonym", "regex", "lookup"})) return true;
  if (any_has_key(document.items_of("stories"), {"steps"}) ||
      any_has_key(document.items_of("rules"), {"steps"}))
    return true;
  if (any_has_key(document.items_of("intents"), {"examples", "utterances", "description"})) return false;
  const Value* version = document.get("version");
  return (version != nullptr && version->is_scalar() &&
          has_key(document, {"nlu", "intents", "responses", "slots", "stories", "rules"})) ||
         (has_key(document, {"pipeline", "policies"}) && has_key(document, {"language", "recipe"}));
}

}  // namespace

bool import_rasa(const Value& document, FileReading& reading) {
  if (!is_rasa(document)) return false;
  name_format("Rasa", reading);
  for (const Value& section : document.items) {
    if (section.key != "nlu") {
      if (section.key != "version")
        reading.note(fmt::format("skipped '{}', which holds no examples", excerpt(section.key)));
      continue;
    }
    for (const Value& block : section.items) {
      if (block.find("intent") != nullptr) {
        read_rasa_intent(block, reading);
      } else {
        reading.note("skipped a synonym, regex or lookup, which is no intent", block.line);
      }
    }
  }
  return true;
}

}  // namespace turnout::data

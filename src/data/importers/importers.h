// A reader for each format. Nothing that a file points to, be it a URL, a path or a module, is followed.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/syntax/value.h"
#include "data/tables/reading.h"

namespace turnout::data {

// Finds the shape of a JSON or YAML document, and reads it. Throws NotData if it has no shape that is known.
void read_document(const Value& document, FileReading& reading);

// Each of these returns false, having read nothing, if the document is not in its format.
bool import_semantic_router(const Value& document, FileReading& reading);
bool import_litellm(const Value& document, FileReading& reading);
bool import_rasa(const Value& document, FileReading& reading);
bool import_agent_cards(const Value& document, FileReading& reading);
bool import_tools(const Value& document, FileReading& reading);

bool looks_like_fasttext(const std::vector<std::string_view>& top);
void read_fasttext(std::string_view text, FileReading& reading);

// The rest is what the importers share.

bool has_key(const Value& map, std::initializer_list<std::string_view> keys);
bool any_has_key(std::span<const Value> maps, std::initializer_list<std::string_view> keys);
std::string required_text(const Value& map, std::string_view key, const FileReading& reading);
// Gives nothing for a name that means no route.
std::optional<std::string> route_named(const std::string& name);

// Adds a list of texts or maps, or the lines of one text, as examples of `route`.
void read_example_list(const Value& list, const std::optional<std::string>& route, FileReading& reading);

// Makes "JSON" into "KIND (JSON)".
void name_format(std::string_view kind, FileReading& reading);

}  // namespace turnout::data

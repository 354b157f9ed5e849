// The shapes that JSON and YAML files come in.
#pragma once

#include <string>
#include <string_view>

#include "data/reading.h"
#include "data/value.h"

namespace turnout::data {

// Finds the shape and reads it. Throws NoRoutes if it has none that is known.
void read_document(const Value& document, FileReading& reading);

// Reads other programs' files. False if the document is none of them.
bool import_document(const Value& document, FileReading& reading);

// Adds a list of texts or maps, or the lines of one text, as examples of `route`.
void read_example_list(const Value& list, const std::optional<std::string>& route, FileReading& reading);

// Makes "JSON" into "KIND (JSON)".
void name_format(std::string_view kind, FileReading& reading);

}  // namespace turnout::data

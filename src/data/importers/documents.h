// The shapes that JSON and YAML files come in.
#pragma once

#include "data/syntax/value.h"
#include "data/tables/reading.h"

namespace turnout::data {

// Finds the shape and reads it. Throws NotData if it has none that is known.
void read_document(const Value& document, FileReading& reading);

}  // namespace turnout::data

// Python's objects as the tree that JSON becomes, so that they are read by the rules for files.
#pragma once

#include <string_view>

#include "bindings.h"
#include "data/syntax/value.h"

namespace turnout::python {

bool is_mapping(nb::handle object);

// Raises TypeError unless it can be iterated, and is no str, bytes or mapping.
void require_list(nb::handle object, std::string_view what, std::string_view wanted);

// NaN and pandas' missing values are null. Each item of an outermost list has its place, from 1, as its line.
data::Value to_value(nb::handle object, std::string_view what);

}  // namespace turnout::python

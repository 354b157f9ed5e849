#pragma once

#include "serving/store/sqlite/sqlite.h"

namespace turnout::serving::sqlite {

// Of the three databases of a store. docs/feedback.md describes their tables.
extern const Schema changes_schema;
extern const Schema decisions_schema;
extern const Schema pins_schema;

}  // namespace turnout::serving::sqlite

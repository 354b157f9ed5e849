#pragma once

#include "store/sqlite.h"

namespace turnout::sqlite {

// Of the three databases of a store. docs/feedback.md describes their tables.
extern const Schema kChangesSchema;
extern const Schema kDecisionsSchema;
extern const Schema kPinsSchema;

}  // namespace turnout::sqlite

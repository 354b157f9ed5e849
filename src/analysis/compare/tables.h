// A comparison as tables, which the text and the page share.
#pragma once

#include <map>
#include <string>

#include "analysis/report/page.h"
#include "turnout/comparison.h"

namespace turnout::analysis {

std::string name_of(const std::map<std::string, std::string>& labels);
std::string summary_of(const Comparison& comparison);

// A row for each contender, and a column for each test set.
Table accuracy_table(const Comparison& comparison);
Table scores_table(const Comparison& comparison, std::size_t test);
// A column for each route, or if they are many a row.
Table recall_table(const Comparison& comparison, std::size_t test);
Table choices_table(const Comparison& comparison);
Table costs_table(const Comparison& comparison);

}  // namespace turnout::analysis

// How every command reads DATA.
#pragma once

#include <string>
#include <vector>

#include "cli/flags.h"
#include "turnout/examples.h"
#include "turnout/traffic.h"

namespace turnout::cli {

// --text-column, --label-column and --sheet.
void add_read_options(Flags& flags, ReadOptions& options);

// read_dataset() and read_examples(), which also say on standard error what was skipped.
// With `may_lack_names`, the options may name a column or a sheet that only some other file has.
Dataset read_data(const std::vector<std::string>& files, const ReadOptions& options,
                  bool may_lack_names = false);
std::vector<Example> read_labelled(const std::vector<std::string>& files, const ReadOptions& options);

// read_labelled() for a test or validation set beside DATA, which need not have the columns that the options
// name for DATA.
Dataset read_held_out(const std::vector<std::string>& files, const ReadOptions& options);

// read_traffic(), which also says how the log was understood.
Traffic read_log(const std::string& file, std::size_t most, unsigned seed, const ReadOptions& options);

// These say on standard error which column of a log was read, unless it has our own form, and what was
// skipped.
void write_layout(const Source& source);
void write_notes(const Source& source);

// Warns of routes whose names nearly agree, since a typo in a label would otherwise make a route unnoticed.
void warn_of_alike_routes(const Dataset& dataset);

// Gives a label that differs from one route only in case, spacing or Unicode form that route's spelling, and
// says so.
void match_known_spellings(std::vector<Example>& examples, const std::vector<std::string>& routes);

// The same for a dataset, unless it is JSON Lines, whose labels are exact. A new route whose examples are all
// names of `routes` is their parent.
void match_known_routes(Dataset& dataset, const std::vector<std::string>& routes);

}  // namespace turnout::cli

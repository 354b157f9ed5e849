// What a router file has learned is in no data, so it must outlive the file.
#pragma once

#include <filesystem>

#include "routing/format/example_store.h"
#include "routing/format/lineage.h"

namespace turnout::routing {

// Throws if `file` is a router that has learned rows which `examples` lacks, unless it is in their lineage.
void check_nothing_is_lost(const std::filesystem::path& file, const RouterInfo& info,
                           const ExampleStore& examples, Lineage& lineage);

}  // namespace turnout::routing

#pragma once

#include <cstddef>
#include <memory>

namespace turnout::inline base {

// Uninitialised memory that starts on a cache line, in huge pages if it is large.
std::shared_ptr<char> allocate_pages(std::size_t bytes);

// Puts the next megabytes that this thread allocates in huge pages: loading a router otherwise spends most of
// its time in page faults. It changes the settings of malloc, so it is for a program's main() alone.
void start_heap_in_huge_pages();

}  // namespace turnout::inline base

// Whether two routes that overlap are one route, judged by their words. A model confuses opposites, such as
// on and off, as much as it does two halves of one route, so its confusion cannot say.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "turnout/advice.h"

namespace turnout::analysis {

// With fewer examples each, the words of opposites often look as alike as those of one route's halves.
inline constexpr std::size_t kMinExamplesToMerge = 20;

// Two halves of one route are taken for each other about half of the time.
bool is_often_confused(const Overlap& overlap);

// Fills `is_duplicate` and the words. `first` and `second` are the distinct wordings of the two routes'
// examples, in random order.
void compare_words(std::span<const std::string> first, std::span<const std::string> second, Overlap& overlap);

}  // namespace turnout::analysis

// What people mean by their headers, keys and labels.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace turnout::data {

enum class Role {
  kOther,
  kText,
  kLabel,
  kName,  // a route's, or beside a text perhaps its author's
  kMessages,
  kCurrentRoute,
  kDescription,
  kParent,
  kTarget,
  kMinConfidence,
  kTools,
  kMetadata,
};

// A header or a key, whatever its case, spacing and punctuation.
struct Heading {
  Role role = Role::kOther;
  int rank = 0;        // 0 for our own word, 1 for the usual others, 2 for rarer ones
  std::string stem{};  // "example" for "Examples" and "Example 2"
  bool is_plural = false;
};

Heading heading_of(std::string_view name);

// Folds the case, and drops ASCII's spaces and signs, and a remark in brackets.
std::string heading_key(std::string_view name);

// Whether it is a column that `turnout label` writes. Beside one, a blank label is one not yet filled in.
bool marks_file_to_label(std::string_view name);

// The indices of the names that have the role and the best rank.
std::vector<std::size_t> find_role(std::span<const std::string> names, Role role);
// The index of the name that the user gave, if it is there.
std::vector<std::size_t> find_name(std::span<const std::string> names, std::string_view given);

// Whether a label is "oos" or the like. The loose form also takes "OOS", "Out of scope" and "NULL".
bool means_no_route(std::string_view label);
bool loosely_means_no_route(std::string_view label);

// Gives one key to labels that differ only in case, spacing or Unicode form.
std::string folded(std::string_view label);

// A name is short, and is not punctuated as a sentence is.
bool looks_like_name(std::string_view text);
// A phrase has several words, or is in a script that may not put spaces between them.
bool looks_like_phrase(std::string_view text);

// The lines that are not blank, trimmed, and without bullets or numbers if all have them.
std::vector<std::string_view> listed_lines(std::string_view text);

// Writes "'a', 'b' and 3 more", for messages.
std::string quoted_list(std::span<const std::string> names);

}  // namespace turnout::data

#include "data/tables/names.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "base/utf8.h"
#include "data/syntax/white_space.h"

namespace turnout::data {
namespace {

constexpr std::size_t kMaxNameBytes = 80;
constexpr int kMaxNameWords = 6;
constexpr std::string_view kDigits = "0123456789";

struct RoleWords {
  Role role;
  int rank;
  std::string_view list;  // each between spaces
};

constexpr std::array<RoleWords, 15> kRoleWords = {{
    {Role::kText, 0, " text "},
    {Role::kText, 1, " utterance query prompt sentence example "},
    {Role::kText, 2, " question message input phrase request sample "},
    {Role::kLabel, 0, " label "},
    {Role::kLabel, 1, " intent route category "},
    {Role::kLabel, 2, " class topic skill "},
    {Role::kName, 0, " name "},
    {Role::kMessages, 0, " messages "},
    {Role::kCurrentRoute, 0, " currentroute "},
    {Role::kDescription, 0, " description routedescription intentdescription "},
    {Role::kParent, 0, " parent "},
    {Role::kTarget, 0, " target "},
    {Role::kMinConfidence, 0, " minconfidence minimumconfidence "},
    {Role::kTools, 0, " tools "},
    {Role::kMetadata, 0, " metadata "},
}};

Heading look_up(const std::string& word) {
  const std::string spaced = ' ' + word + ' ';
  for (const auto& [role, rank, list] : kRoleWords) {
    if (list.find(spaced) != std::string_view::npos) return {role, rank, word};
  }
  return {};
}

// Knows plurals and numbers, as in "utterances", "queries" and "example2".
Heading text_heading(std::string word) {
  word.erase(word.find_last_not_of(kDigits) + 1);
  const bool is_plural = word.ends_with('s');
  if (word.ends_with("ies")) word.replace(word.size() - 3, 3, "ys");
  if (is_plural) word.pop_back();
  Heading heading = look_up(word);
  heading.is_plural = is_plural;
  return heading.role == Role::kText ? heading : Heading{};
}

// Knows compounds, such as "user query", "training phrases", "intent name" and "utterance text".
Heading compound_heading(const std::string& word) {
  for (const std::string_view start : {"user", "customer", "example", "sample", "training"}) {
    const Heading heading = word.starts_with(start) ? text_heading(word.substr(start.size())) : Heading{};
    if (heading.role == Role::kText) return heading;
  }
  for (const std::string_view end : {"name", "text", "label", "s"}) {
    const Heading heading =
        word.ends_with(end) ? look_up(word.substr(0, word.size() - end.size())) : Heading{};
    if (heading.role == Role::kLabel || (heading.role == Role::kText && end == "text")) return heading;
  }
  return {};
}

std::size_t list_mark_bytes(std::string_view line) {
  for (const std::string_view bullet : {"- ", "* ", "\u2022", "\u2013 "}) {
    if (line.starts_with(bullet)) return bullet.size();
  }
  const std::size_t digits = line.find_first_not_of(kDigits);
  if (digits == 0 || digits > 3) return 0;
  return line.substr(digits, 2) == ". " || line.substr(digits, 2) == ") " ? digits + 2 : 0;
}

}  // namespace

std::string heading_key(std::string_view name) {
  std::string word = folded(name.substr(0, name.find('(')));
  std::erase_if(word, [](char c) { return is_ascii(c) && !is_ascii_alphanumeric(c); });
  return word;
}

bool marks_file_to_label(std::string_view name) {
  const std::string word = heading_key(name);
  return word == "suggestion" || word == "drawn" || word == "labelledby";
}

Heading heading_of(std::string_view name) {
  if (name.size() > kMaxNameBytes) return {};
  const std::string word = heading_key(name);
  if (Heading heading = look_up(word); heading.role != Role::kOther) return heading;
  if (Heading heading = text_heading(word); heading.role != Role::kOther) return heading;
  Heading heading = compound_heading(word);
  heading.rank = 2;
  return heading;
}

std::vector<std::size_t> find_role(std::span<const std::string> names, Role role) {
  std::vector<std::size_t> indices;
  int best = 0;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Heading heading = heading_of(names[i]);
    if (heading.role != role || (!indices.empty() && heading.rank > best)) continue;
    if (heading.rank < best) indices.clear();
    best = heading.rank;
    indices.push_back(i);
  }
  return indices;
}

std::vector<std::size_t> find_name(std::span<const std::string> names, std::string_view given) {
  if (given.empty()) return {};
  auto found = std::ranges::find(names, given);
  if (found == names.end()) found = std::ranges::find(names, folded(given), folded);
  if (found == names.end()) return {};
  return {static_cast<std::size_t>(found - names.begin())};
}

bool means_no_route(std::string_view label) {
  return label == "oos" || label == "out_of_scope" || label == "nlu_fallback";
}

bool loosely_means_no_route(std::string_view label) {
  std::string word = ascii_lowercase(label);
  std::ranges::replace_if(word, [](char c) { return c == ' ' || c == '-'; }, '_');
  return means_no_route(word) || word == "null";
}

std::string folded(std::string_view label) {
  constexpr int kOptions =
      UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
  std::string form = ascii_lowercase(label);
  // Normalising takes time with the square of a run of accents, and no label is this long.
  if (label.size() <= 10 * kMaxNameBytes && !std::ranges::all_of(label, is_ascii)) {
    utf8proc_uint8_t* mapped = nullptr;
    const utf8proc_ssize_t bytes =
        utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(label.data()), std::ssize(label), &mapped,
                     static_cast<utf8proc_option_t>(kOptions));  // NOLINT(*EnumCastOutOfRange)
    const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> owner(mapped, &std::free);
    if (bytes >= 0) form.assign(reinterpret_cast<const char*>(mapped), bytes);
  }
  form.erase(std::unique(form.begin(), form.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
             form.end());
  return std::string(trim_spaces(form));
}

bool looks_like_name(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes && std::ranges::count(text, ' ') < kMaxNameWords &&
         text.find_first_of("?!\n\"{}<>=") == std::string_view::npos &&
         text.find(": ") == std::string_view::npos && !text.ends_with('.') && !text.starts_with('#') &&
         printable(text) == text;
}

bool looks_like_phrase(std::string_view text) {
  return text.find(' ') != std::string_view::npos || !std::ranges::all_of(text, is_ascii);
}

std::vector<std::string_view> listed_lines(std::string_view text) {
  std::vector<std::string_view> lines = split(text, '\n');
  for (std::string_view& line : lines) line = trim_spaces(line);
  std::erase(lines, "");
  if (std::ranges::all_of(lines, list_mark_bytes)) {
    for (std::string_view& line : lines) line = trim_spaces(line.substr(list_mark_bytes(line)));
    std::erase(lines, "");
  }
  return lines;
}

std::string quoted_list(std::span<const std::string> names) {
  constexpr std::size_t kListed = 6;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), kListed); ++i) {
    if (i > 0) list += i + 1 == names.size() ? " and " : ", ";
    list += fmt::format("'{}'", excerpt(names[i], 40));
  }
  return names.size() > kListed ? fmt::format("{} and {} more", list, names.size() - kListed) : list;
}

}  // namespace turnout::data

#include "serving/gateway/protocols/notices.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"

namespace turnout::serving::gateway {
namespace {

std::string_view between(std::string_view text, std::string_view start, std::string_view end) {
  const std::size_t at = text.find(start);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + start.size());
  return text.substr(0, text.find(end));
}

bool is_notice(std::string_view text) {
  constexpr std::array kStarts{
      // Claude Code's
      "[Request interrupted",
      "[This turn ended before",
      "Base directory for this skill: ",
      "CRITICAL: Respond with TEXT ONLY",
      "Caveat: The messages below",
      "Continue from where you left off.",
      "Output token limit hit",
      "Stop hook feedback:",
      "This session is being continued from",
      "Your task is to create a detailed summary of",
      // Codex's
      "Another language model started to solve this",
      "Warning: The maximum number of unified exec",
      "Warning: apply_patch was requested",
      "You are performing a CONTEXT CHECKPOINT",
  };
  // Codex puts these around a picture, each as a part.
  if (text == "</image>" || (text.starts_with("<image") && text.find('>') == text.size() - 1)) return true;
  return std::ranges::any_of(kStarts, [&](const char* start) { return text.starts_with(start); });
}

}  // namespace

std::string_view users_words(std::string_view part) {
  const std::string_view text = trim(part);
  // A slash command of Claude Code's.
  if (text.starts_with("<command-name>") || text.starts_with("<command-message>"))
    return between(text, "<command-args>", "</command-args>");
  // Codex in an editor lists the open files first.
  constexpr std::string_view kRequest = "## My request for Codex:";
  if (const std::size_t at = text.starts_with("# Context from my IDE") ? text.rfind(kRequest) : text.npos;
      at != text.npos)
    return trim(text.substr(at + kRequest.size()));
  return is_notice(text) ? "" : part;
}

}  // namespace turnout::serving::gateway

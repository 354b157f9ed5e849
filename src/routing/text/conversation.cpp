#include "routing/text/conversation.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kMaxTags = 64;
constexpr std::size_t kMaxTagBytes = 64;
// So many of the usual tags were known to the first routers, which have them in their files.
constexpr std::size_t kFirstTags = 8;
// Not a tag, but the name of Codex's block under that heading. People use the block's own tag too.
constexpr std::string_view kAgentsFile = "AGENTS.md";

bool opens(std::string_view text, std::string_view tag) {
  return text.size() > tag.size() + 1 && text.substr(1).starts_with(tag) &&
         (text[tag.size() + 1] == '>' || kPromptSpace.find(text[tag.size() + 1]) != std::string_view::npos);
}

// Where the tag that opens at `start` closes. If blocks inside it leave that open, the last closing tag does.
std::size_t end_of_block(std::string_view text, std::size_t start, std::string_view tag,
                         std::string_view closing) {
  std::size_t end = text.find(closing, start);
  for (std::size_t at = start; end != std::string_view::npos && (at = text.find('<', at + 1)) < end;) {
    if (!opens(text.substr(at), tag)) continue;
    const std::size_t next = text.find(closing, end + 1);
    if (next == std::string_view::npos) break;
    end = next;
  }
  return end;
}

// It is 0 unless the text starts with that block.
std::size_t end_of_agents_file(std::string_view text) {
  constexpr std::string_view kClosing = "</INSTRUCTIONS>";
  const std::size_t end = text.starts_with("# AGENTS.md instructions") ? text.find(kClosing) : text.npos;
  return end == text.npos ? 0 : end + kClosing.size();
}

// Nothing if there is no block. A tag that is never closed is text, since a person may be asking about it.
std::optional<std::string> without_blocks(std::string_view text, std::span<const std::string> tags) {
  std::optional<std::string> kept;
  std::vector<std::string_view> unclosed;
  std::size_t copied = std::ranges::count(tags, kAgentsFile) > 0 ? end_of_agents_file(text) : 0;
  if (copied > 0) kept.emplace();
  for (std::size_t at = text.find('<', copied); at != std::string_view::npos;
       at = text.find('<', std::max(at + 1, copied))) {
    const auto tag =
        std::ranges::find_if(tags, [&](const std::string& name) { return opens(text.substr(at), name); });
    if (tag == tags.end() || std::ranges::count(unclosed, *tag) > 0) continue;
    const std::string closing = "</" + *tag + ">";
    const std::size_t end = end_of_block(text, at, *tag, closing);
    if (end == std::string_view::npos) {
      unclosed.emplace_back(*tag);
      continue;
    }
    if (!kept) kept.emplace();
    kept->append(trim(text.substr(copied, at - copied), kPromptSpace)).append("\n");
    copied = end + closing.size();
  }
  if (kept) kept->append(trim(text.substr(copied), kPromptSpace));
  return kept;
}

}  // namespace

std::vector<std::string> usual_harness_tags() {
  const std::vector<std::string_view> tags = split(
      "system-reminder environment_details environment_context user_instructions ide_opened_file "
      "ide_selection "
      "local-command-stdout local-command-caveat local-command-stderr bash-input bash-stdout bash-stderr "
      "task-notification user-prompt-submit-hook AGENTS.md skill subagent_notification turn_aborted "
      "user_shell_command codex_internal_context goal_context hook_prompt recommended_plugins "
      "agent_message_board_notification",
      ' ');
  return {tags.begin(), tags.end()};
}

std::vector<std::string> up_to_date(std::vector<std::string> tags) {
  std::vector<std::string> usual = usual_harness_tags();
  const bool was_usual = tags.size() >= kFirstTags && tags.size() < usual.size() &&
                         std::equal(tags.begin(), tags.end(), usual.begin());
  return was_usual ? std::move(usual) : std::move(tags);
}

void check_harness_tags(std::span<const std::string> tags) {
  if (tags.size() > kMaxTags)
    fail<UsageError>("there are {} harness tags; give at most {}", tags.size(), kMaxTags);
  for (const std::string& tag : tags) {
    if (tag.empty() || tag.size() > kMaxTagBytes || !is_valid_utf8(tag) ||
        tag.find_first_of("<>/ \t\r\n") != std::string::npos)
      fail<UsageError>(
          "'{}' is not a tag's name; give one without brackets or spaces, such as system-reminder",
          excerpt(tag));
  }
}

Conversation::Conversation(const Request& request, std::span<const std::string> harness_tags) {
  auto message = request.messages.rbegin();
  for (; message != request.messages.rend() && message->role != "user"; ++message)
    is_in_tool_loop_ = is_in_tool_loop_ || message->role == "tool" || message->role == "function";
  if (message == request.messages.rend()) return;
  last_ = cleaned(message->content, harness_tags);
  if (trim(last_, kPromptSpace).empty()) last_ = {};
  for (++message; message != request.messages.rend() && earlier_.size() < kMaxEarlier; ++message) {
    const bool by_user = message->role == "user";
    if (!by_user && message->role != "assistant") continue;
    if (const std::string_view text = trim(cleaned(message->content, harness_tags), kPromptSpace);
        !text.empty())
      earlier_.push_back({by_user, text});
  }
}

std::string_view Conversation::cleaned(std::string_view text, std::span<const std::string> tags) {
  std::optional<std::string> kept = without_blocks(text, tags);
  return kept ? trim(owned_.emplace_back(*std::move(kept)), kPromptSpace) : text;
}

}  // namespace turnout::routing

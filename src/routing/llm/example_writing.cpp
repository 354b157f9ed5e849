#include "routing/llm/example_writing.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "base/utf8.h"
#include "routing/llm/text.h"
#include "turnout/error.h"

namespace turnout::routing {
namespace {

constexpr std::size_t kTokensPerExample = 60;
constexpr std::size_t kMaxShownBytes = 300;
constexpr std::size_t kMaxExampleBytes = 1000;

constexpr const char* kRole =
    "You invent the messages that people type to an assistant, so that a router can learn which service each "
    "one is for.";

constexpr const char* kForTraining =
    "Write {} new messages that people would send when they need this service. Make them unlike one another: "
    "some polite and some blunt, some hazy and some full of detail, some asking, some ordering and some just "
    "stating a problem. Let a few have typing slips or shorthand.";

constexpr const char* kForTest =
    "Write {} new messages that need this service but are hard to place. Keep away from the wording above: "
    "use other words for the same things, build the sentences differently, and write the way people talk. "
    "Work in words that would also suit other services, as long as this one stays the right one.";

constexpr const char* kForm =
    " Never mention the service by its name. Reply with a numbered list, one message on each line, and "
    "nothing else.";

std::string section(std::string_view heading, std::span<const std::string> items) {
  std::string text = items.empty() ? "" : fmt::format("\n{}:\n", heading);
  for (const std::string& item : items)
    text += fmt::format("- {}\n", quoted_text(shortened(item, kMaxShownBytes)));
  return text;
}

// Returns nothing unless the lines are JSON: an array, or an object around one.
std::vector<std::string> strings_of_json(std::span<const std::string_view> lines) {
  std::string text;
  for (const std::string_view line : lines) text += line;
  std::vector<std::string> strings;
  try {
    const Json all = parse_json(text, "the answer");
    for (const Json& item : all.is_object() && all.size() == 1 ? all.front() : all) {
      if (item.is_string()) strings.push_back(item);
    }
  } catch (const Error&) {
    return {};
  }
  return strings;
}

std::string_view unquoted(std::string_view item) {
  if (item.ends_with("\",")) item.remove_suffix(1);
  for (const auto& [open, close] :
       {std::pair<std::string_view, std::string_view>{"\"", "\""}, {"\u201c", "\u201d"}}) {
    if (item.starts_with(open) && item.ends_with(close) && item.size() > open.size() &&
        item.find(close, open.size()) == item.size() - close.size()) {
      return item.substr(open.size(), item.size() - open.size() - close.size());
    }
  }
  return item;
}

// Where some lines are marked as items, the rest are the model's own remarks. So is a lone line: a refusal
// must not become an example.
std::vector<std::string> items_of_list(std::span<const std::string_view> lines) {
  const auto is_marked = [](std::string_view line) { return without_list_mark(line) != line; };
  const bool has_marks = std::ranges::any_of(lines, is_marked);
  std::vector<std::string> items;
  for (const std::string_view line : lines) {
    if (has_marks ? !is_marked(line) : lines.size() == 1) continue;
    if (!line.ends_with(':') && !line.ends_with('[')) items.emplace_back(unquoted(without_list_mark(line)));
  }
  return items;
}

}  // namespace

Chat writing_chat(const WritingTask& task) {
  const RouteCard& route = task.route;
  const bool is_test = task.split == Purpose::kTest;
  std::string text = fmt::format("Service: {}\n", on_one_line(route.name));
  if (!route.description.empty()) text += fmt::format("What it does: {}\n", on_one_line(route.description));
  text += section("Its tools", task.tools);
  // Seeds would pull test examples towards the style of the training ones.
  if (!is_test || route.description.empty()) text += section("Messages that it has received", route.examples);
  if (is_test) text += section("Other services", task.other_routes);
  text += section("Already written, and not to be repeated", task.written);
  text +=
      '\n' + (is_test ? fmt::format(kForTest, task.count) : fmt::format(kForTraining, task.count)) + kForm;
  return {kRole, text, 1, static_cast<int>(task.count * kTokensPerExample)};
}

std::vector<std::string> read_written(const ChatReply& reply) {
  std::vector<std::string_view> lines = lines_in(reply.answer);
  if (reply.cut_off && !lines.empty()) lines.pop_back();
  std::vector<std::string> texts = strings_of_json(lines);
  if (texts.empty()) texts = items_of_list(lines);
  for (std::string& text : texts) text = std::string(trim(text));
  std::erase_if(texts, [](const std::string& text) {
    return text.size() > kMaxExampleBytes || text_key(text).empty();
  });
  return texts;
}

}  // namespace turnout::routing

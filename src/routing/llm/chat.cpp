#include "routing/llm/chat.h"

#include <cstdint>
#include <utility>

#include "base/fail.h"
#include "base/json.h"
#include "base/net/http_client.h"
#include "base/utf8.h"

namespace turnout::routing {
namespace {

constexpr int kThinkingTokens = 4096;

// Returns null for whatever is missing, so that look-ups can be chained.
const Json& field(const Json& object, std::string_view key) {
  static const Json missing;
  const auto found = object.find(key);
  return found == object.end() ? missing : *found;
}

Json parse_or_null(std::string_view body) {
  try {
    return parse_json(body, "the reply");
  } catch (const Error&) {
    return nullptr;
  }
}

// A message's content is a string, or a list of parts.
std::string text_in(const Json& content) {
  if (content.is_string()) return content;
  std::string text;
  if (!content.is_array()) return text;
  for (const Json& part : content) {
    if (const Json& piece = field(part, "text"); piece.is_string()) text += piece.get<std::string>();
  }
  return text;
}

// Some chat templates open the block themselves, and a reply that is cut off never closes it.
std::string_view without_thinking(std::string_view text) {
  constexpr std::string_view kEnd = "</think>";
  if (const std::size_t end = text.rfind(kEnd); end != std::string_view::npos)
    text.remove_prefix(end + kEnd.size());
  return trim(text.substr(0, text.find("<think>")));
}

std::optional<TokenUsage> read_usage(const Json& usage) {
  const auto count = [&usage](std::string_view key) -> std::optional<std::int64_t> {
    const Json& value = field(usage, key);
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > INT32_MAX) return std::nullopt;
    return value.get<std::int64_t>();
  };
  const auto input = count("prompt_tokens");
  if (!input) return std::nullopt;
  return TokenUsage{*input, count("completion_tokens").value_or(0)};
}

}  // namespace

std::string completions_url(const std::string& base_url) {
  constexpr std::string_view kPath = "/chat/completions";
  // Neither message repeats the URL, which may hold a secret.
  if (!origin_of(base_url) || base_url.find('\0') != std::string::npos) {
    fail<UsageError>("the LLM's URL is {}; give one such as http://127.0.0.1:8080/v1",
                     base_url.empty() ? "missing" : "not an http or https URL");
  }
  const std::size_t path = base_url.find('/', base_url.find_first_not_of('/', base_url.find(':') + 1));
  if (base_url.find('@') < path || base_url.find_first_of("?#") != std::string::npos) {
    fail<UsageError>(
        "the LLM's URL has a password or a query; remove it, and put any key in TURNOUT_LLM_KEY");
  }
  std::string url = base_url.substr(0, base_url.find_last_not_of('/') + 1);
  if (!url.ends_with(kPath)) url += kPath;
  return url;
}

std::string chat_body(const Chat& chat, const std::string& model, Dialect dialect) {
  Json body{{"messages",
             {{{"role", "system"}, {"content", chat.system}}, {{"role", "user"}, {"content", chat.user}}}}};
  if (!model.empty()) body["model"] = model;
  if (!dialect.strict) body["temperature"] = chat.temperature;
  body[dialect.strict ? "max_completion_tokens" : "max_tokens"] =
      chat.max_tokens + (dialect.thinks ? kThinkingTokens : 0);
  return dump_json(body);
}

std::optional<ChatReply> read_chat_reply(std::string_view body) {
  const Json reply = parse_or_null(body);
  const Json& choices = field(reply, "choices");
  if (!choices.is_array() || choices.empty()) return std::nullopt;
  const Json& message = field(choices[0], "message");
  if (!message.is_object()) return std::nullopt;
  return ChatReply{std::string(without_thinking(text_in(field(message, "content")))),
                   field(choices[0], "finish_reason") == "length", read_usage(field(reply, "usage"))};
}

ChatRefusal read_chat_refusal(std::string_view body) {
  const Json reply = parse_or_null(body);
  const Json& error = field(reply, "error");
  const Json& parameter = field(error, "param");
  return {text_in(error.is_string() ? error : field(error.is_object() ? error : reply, "message")),
          parameter == "max_tokens" || parameter == "temperature"};
}

ChatExchange::Step ChatExchange::receive(int status, std::string_view body) {
  if (status == 400 && !dialect_.strict && read_chat_refusal(body).wants_strict_dialect) {
    dialect_.strict = true;
    return Step::kSendAgain;
  }
  std::optional<ChatReply> reply = status / 100 == 2 ? read_chat_reply(body) : std::nullopt;
  if (!reply) return Step::kFailed;
  add_usage(reply_.usage, reply->usage);
  reply_ = *std::move(reply);
  if (!reply_.cut_off || !reply_.answer.empty()) return Step::kAnswered;
  return std::exchange(dialect_.thinks, true) ? Step::kOutOfTokens : Step::kSendAgain;
}

void add_usage(const std::optional<TokenUsage>& part, std::optional<TokenUsage>& total) {
  if (!part) return;
  const TokenUsage before = total.value_or(TokenUsage());
  total = {before.input + part->input, before.output + part->output};
}

}  // namespace turnout::routing

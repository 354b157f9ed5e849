#include "routing/llm/client.h"

#include <algorithm>
#include <thread>

#include "base/cache_dir.h"
#include "base/fail.h"
#include "base/utf8.h"

namespace turnout::routing {
namespace {

using namespace std::chrono_literals;

constexpr const char* kKeyVariable = "TURNOUT_LLM_KEY";
constexpr std::size_t kMaxReplyBytes = std::size_t{4} << 20;
constexpr double kMinTimeout = 0.001;
constexpr int kMaxTimeout = 86400;
constexpr auto kFirstPause = 500ms;

std::chrono::milliseconds checked_timeout(double seconds) {
  const bool in_range = seconds >= kMinTimeout && seconds <= kMaxTimeout;
  if (!in_range) {
    fail<UsageError>("the LLM's time-out cannot be {}; give seconds from {} to {}", seconds, kMinTimeout,
                     kMaxTimeout);
  }
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

bool is_transient(int status) {
  return status == 408 || status == 429 || status >= 500;
}

std::string without_key(std::string text, const std::string& key) {
  for (std::size_t at = 0; !key.empty() && (at = text.find(key, at)) != std::string::npos; at += key.size())
    std::fill_n(text.begin() + static_cast<std::ptrdiff_t>(at), key.size(), '*');
  return text;
}

}  // namespace

LlmClient::LlmClient(const LlmEndpoint& endpoint, Limits limits)
    : url_(completions_url(endpoint.url)),
      origin_(*origin_of(endpoint.url)),
      model_(endpoint.model),
      key_variable_(endpoint.key_variable.empty() ? kKeyVariable : endpoint.key_variable),
      key_(trim(environment(key_variable_.c_str()).value_or(""))),
      timeout_(checked_timeout(endpoint.timeout.value_or(limits.timeout))),
      retries_(limits.retries) {
  // The name is not repeated, since the likeliest slip is to give the key in its place.
  if (key_.empty() && !endpoint.key_variable.empty())
    fail<UsageError>(
        "the variable named for the LLM's key is not set; export it, and give its name, not its value");
}

ChatReply LlmClient::ask(const Chat& chat) const {
  const Clock::time_point deadline = Clock::now() + timeout_;
  for (ChatExchange exchange(dialect_);;) {
    const HttpResponse response = post(chat_body(chat, model_, exchange.dialect()), deadline);
    switch (exchange.receive(response.status, response.body)) {
      case ChatExchange::Step::kSendAgain:
        continue;
      case ChatExchange::Step::kAnswered:
        dialect_ = exchange.dialect();
        return exchange.reply();
      case ChatExchange::Step::kOutOfTokens:
        fail("{}: the model used up its tokens before it answered; choose one that thinks less", origin_);
      case ChatExchange::Step::kFailed:
        fail_with(response);
    }
  }
}

HttpResponse LlmClient::post(const std::string& body, Clock::time_point deadline) const {
  thread_local HttpClient http;  // keeps its connections from call to call
  // A model sends nothing until it has finished, so silence is no fault.
  HttpRequest request{.url = url_, .headers = {{"content-type", "application/json"}}, .stall_timeout = 0s};
  if (!key_.empty()) request.headers["authorization"] = "Bearer " + key_;
  for (int retries = 0;; ++retries) {
    const auto may_retry_after = [&](Clock::duration pause) {
      return retries < retries_ && Clock::now() + pause < deadline;
    };
    Clock::duration pause = kFirstPause * (1 << retries);
    request.timeout = std::max(1ms, std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()));
    try {
      HttpResponse response = http.post(request, body, kMaxReplyBytes);
      if (const auto seconds = response.number("retry-after"))
        pause = std::chrono::seconds(std::min<std::uint64_t>(*seconds, kMaxTimeout));
      if (!is_transient(response.status) || !may_retry_after(pause)) return response;
    } catch (const NetworkError& error) {
      // curl rounds its clock, and may give up just short of the deadline.
      if (Clock::now() + 2ms >= deadline) {
        fail("{}: no answer within {} s; allow a longer time-out", origin_,
             std::chrono::duration<double>(timeout_).count());
      }
      if (!error.cut_off() || !may_retry_after(pause))
        fail("{}; check the URL, and that the server is running", without_key(error.what(), key_));
    }
    std::this_thread::sleep_for(pause);
  }
}

void LlmClient::fail_with(const HttpResponse& response) const {
  const int status = response.status;
  // The server's own words are left out here, because they often quote part of the key.
  if (status == 401 || status == 403) {
    fail("{}: HTTP {}; {} {}", origin_, status, key_.empty() ? "put its key in" : "check the key in",
         printable(key_variable_));
  }
  if (!response.redirect.empty())
    fail("{}: HTTP {}, a redirect, which is not followed; give the final URL", origin_, status);
  const std::string message = excerpt(without_key(read_chat_refusal(response.body).message, key_), 200);
  fail("{}: {}{}; {}", origin_,
       response.ok() ? "the reply is not a chat completion" : fmt::format("HTTP {}", status),
       message.empty() ? "" : fmt::format(" ({})", message),
       is_transient(status) ? "try again later"
                            : "check the model's name and the URL, which often ends in /v1");
}

}  // namespace turnout::routing

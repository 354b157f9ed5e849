#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/row_stream.h"

namespace turnout::cli {
namespace {

constexpr std::size_t kMaxRouteColumns = 32;
constexpr std::size_t kTextBytes = 56;
constexpr std::size_t kTextColumns = kTextBytes + 3;  // with the dots
constexpr int kCandidatesOfUnrouted = 2;

// Rows are printed as they come, so the width is taken from the router's routes.
std::size_t route_columns(const RouterInfo& info) {
  std::size_t widest = 1;
  for (const std::string& route : info.routes) widest = std::max(widest, display_width(printable(route)));
  return std::min(widest, kMaxRouteColumns);
}

// "billing  routed        97.0%  I was charged twice"
std::string describe(const Decision& decision, const Request& request, std::size_t columns,
                     bool list_candidates) {
  std::string notes = decision.truncated ? "  truncated" : "";
  if (list_candidates || !decision.route) {
    const char* separator = "  ";
    for (const auto& [route, probability] : decision.candidates) {
      notes += fmt::format("{}{} {}", std::exchange(separator, ", "), printable(route), percent(probability));
    }
  }
  const Message* message = last_user_message(request);
  const std::string text =
      message == nullptr || message->content.empty() ? "(no text)" : excerpt(message->content, kTextBytes);
  return fmt::format("{}  {:<12}  {:>6}  {}{}", padded(printable(decision.route.value_or("-")), columns),
                     to_string(decision.verdict), percent(decision.confidence),
                     notes.empty() ? text : padded(text, kTextColumns), notes);
}

}  // namespace

void run(const RouteCommand& command, const Runtime& runtime) {
  if (command.input.texts.empty() && command.input.file.empty()) {
    fail<UsageError>("nothing to route; give TEXT, --input FILE, or --input - for standard input");
  }
  RowStream stream(command.input, command.json);
  const Router router = Router::load(command.router, command.loading, runtime);
  const std::size_t columns = route_columns(router.info());
  RouteOptions options;
  options.top_k = command.top_k.value_or(command.json ? options.top_k : kCandidatesOfUnrouted);

  stream.answer_all("routing", runtime.progress, [&](std::span<RequestRow* const> rows) {
    std::vector<Request> requests;
    for (RequestRow* row : rows) requests.push_back(std::move(row->request));
    const std::vector<Decision> decisions = router.route_batch(requests, options);
    std::vector<std::string> lines(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      lines[i] = command.json ? to_json(decisions[i])
                              : describe(decisions[i], requests[i], columns, command.top_k.has_value());
    }
    return lines;
  });
  stream.fail_if_rows_failed();
}

}  // namespace turnout::cli

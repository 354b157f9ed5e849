#include "serving/server/route_task.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

namespace turnout::serving {
namespace {

// Costs are in bytes of text. A short job is a sentence or two, and a slice about one full-length text.
constexpr std::size_t kShortCost = 300;
constexpr std::size_t kSliceCost = 2048;

std::size_t bytes_of(const Request& request) {
  std::size_t bytes = 0;
  for (const Message& message : request.messages)
    bytes += sizeof message + message.role.size() + message.content.size();
  return bytes;
}

std::size_t bytes_of_routes(const RouteJob& job) {
  if (!job.routes) return 0;
  std::size_t bytes = 0;
  for (const RequestRoute& route : *job.routes)
    bytes += sizeof route + route.name.size() + route.description.size();
  return bytes;
}

std::size_t cost_of(const Request& request, const RouteJob& job) {
  constexpr std::size_t kPerMessage = 16;  // any text has a few tokens, and is scored
  constexpr std::size_t kReadingsWithMulti = 8;
  constexpr std::size_t kCandidatesForByte = 8;
  constexpr std::size_t kLookedUpForByte = 256;  // of own routes that have been read
  const std::size_t routes = job.routes ? job.routes->size() : job.snapshot->router.info().routes.size();
  std::size_t cost = std::min<std::size_t>(job.options.top_k, routes) / kCandidatesForByte +
                     bytes_of_routes(job) / kLookedUpForByte;
  for (const Message& message : request.messages) {
    const bool is_read = message.role == "user" || message.role == "assistant";
    cost += kPerMessage + (is_read ? message.content.size() : 0);
  }
  return job.options.multi ? cost * kReadingsWithMulti : cost;
}

// Names every member, so that a new option does not compile until it is compared too.
bool is_same(const RouteOptions& a, const RouteOptions& b) {
  const auto& [top_k, explain, early_exit, allow, deny, judge, multi, current_route, harness_tags, quality] =
      a;
  return top_k == b.top_k && explain == b.explain && early_exit == b.early_exit && allow == b.allow &&
         deny == b.deny && judge == b.judge && multi == b.multi && current_route == b.current_route &&
         harness_tags == b.harness_tags && quality == b.quality;
}

}  // namespace

RouteTask::RouteTask(RouteJob job, int threads, ReadRoutes& read, Metrics& metrics, const http::Log& log)
    : read_(read),
      metrics_(metrics),
      log_(log),
      slice_cost_(kSliceCost * threads),
      calls_llm_(!job.options.judge.url.empty() || job.snapshot->router.info().method == kLlmMethod),
      left_{.texts = job.requests.size(), .bytes = bytes_of_routes(job)} {
  for (const Request& request : job.requests) {
    cost_ += cost_of(request, job);
    left_.bytes += bytes_of(request);
  }
  if (job.routes) {
    for (const RequestRoute& route : *job.routes) cost_ += read_.cost_of(job.snapshot->router, route);
  }
  jobs_.push_back(std::move(job));
}

Length RouteTask::length() const {
  return cost_ <= kShortCost && !calls_llm_ ? Length::kShort : Length::kLong;
}

bool RouteTask::is_abandoned() const {
  return std::ranges::all_of(jobs_, [](const RouteJob& job) { return job.caller.stop.stop_requested(); });
}

bool RouteTask::absorb(http::Task& other) {
  if (length() != Length::kShort || is_abandoned()) return false;
  auto* const next = dynamic_cast<RouteTask*>(&other);
  if (next == nullptr || left_.texts + next->left_.texts > kBatchTexts || next->is_abandoned()) return false;
  RouteJob& job = next->jobs_[0];
  if (job.snapshot != jobs_[0].snapshot || !is_same(job.options, jobs_[0].options)) return false;
  left_.texts += next->left_.texts;
  jobs_.push_back(std::move(job));
  return true;
}

bool RouteTask::run_slice() {
  if (length() == Length::kShort) {
    route_together(jobs_);
    return false;
  }
  RouteJob& job = jobs_[0];
  if (job.routes && !calls_llm_ && read_some_routes(job)) return true;
  const std::span<Request> rest = std::span(job.requests).last(left_.texts);
  std::size_t count = 0;
  for (std::size_t cost = 0; count < rest.size(); ++count) {
    cost += cost_of(rest[count], job);
    if (count > 0 && (calls_llm_ || cost > slice_cost_)) break;
    left_.bytes -= bytes_of(rest[count]);
    rest[count].routes = job.routes;
  }
  left_.texts -= count;
  metrics_.batches.add({}, static_cast<double>(count));
  try {
    std::ranges::move(job.snapshot->router.route_batch(rest.first(count), job.options),
                      std::back_inserter(decisions_));
  } catch (...) {
    finish(job, {}, std::current_exception());
    return false;
  }
  for (Request& request : rest.first(count)) request.routes.reset();
  if (left_.texts == 0) finish(job, std::move(decisions_), nullptr);
  return left_.texts > 0;
}

// A router reads all of a request's new routes at once, which may take a thousand passes. So it is given a
// slice of them with a stand-in text, and keeps them in its cache. Returns false if none was left to read.
bool RouteTask::read_some_routes(const RouteJob& job) {
  const Router& router = job.snapshot->router;
  Request stand_in("read these routes");
  std::vector<RequestRoute>& some = stand_in.routes.emplace();
  for (std::size_t cost = 0; next_route_ < job.routes->size(); ++next_route_) {
    const RequestRoute& route = (*job.routes)[next_route_];
    const std::size_t more = read_.cost_of(router, route);
    if (more == 0) continue;
    cost += more;
    if (!some.empty() && cost > slice_cost_) break;
    some.push_back(route);
  }
  if (some.empty()) return false;
  metrics_.batches.add({}, static_cast<double>(some.size()));
  try {
    router.route(stand_in, {.top_k = 1});
  } catch (...) {
    return false;  // the job itself meets the fault, and reports it
  }
  for (const RequestRoute& route : some) read_.add(router, route);
  return true;
}

void RouteTask::route_together(std::span<RouteJob> jobs) {
  std::vector<Request> requests;
  for (RouteJob& job : jobs) {
    for (Request& request : job.requests) requests.emplace_back(std::move(request)).routes = job.routes;
  }
  metrics_.batches.add({}, static_cast<double>(requests.size()));
  std::vector<Decision> decisions;
  std::exception_ptr failure;
  try {
    decisions = jobs[0].snapshot->router.route_batch(requests, jobs[0].options);
  } catch (...) {
    failure = std::current_exception();
  }
  std::size_t next = 0;
  for (RouteJob& job : jobs) {
    std::vector<Decision> own;
    for (Request& request : job.requests) {
      request = std::move(requests[next]);
      request.routes.reset();
      if (!failure) own.push_back(std::move(decisions[next]));
      ++next;
    }
    if (failure && jobs.size() > 1) {
      route_together({&job, 1});  // the fault may be another job's
    } else {
      finish(job, std::move(own), failure);
    }
  }
}

void RouteTask::finish(RouteJob& job, std::vector<Decision> decisions, const std::exception_ptr& failure) {
  if (job.routes && !failure) {
    for (const RequestRoute& route : *job.routes) read_.add(job.snapshot->router, route);
  }
  // Callers choose the names of their own routes, so those would make series without end.
  const auto label_of = [&](const std::optional<std::string>& route) -> std::string_view {
    if (!route) return "";
    return job.routes ? "(own)" : std::string_view(*route);
  };
  for (const Decision& decision : decisions) {
    metrics_.decisions.add({{"router", job.router},
                            {"route", label_of(decision.route)},
                            {"verdict", to_string(decision.verdict)}});
    metrics_.certainty.add({{"router", job.router}}, decision.certainty);
    if (decision.declined)
      metrics_.declined.add({{"router", job.router}, {"route", label_of(decision.declined)}});
  }
  try {
    job.done(std::move(job.requests), std::move(decisions), failure);
  } catch (const std::exception& error) {  // the other jobs of the pass still get theirs
    log_(fmt::format("a request failed: {}", error.what()));
  }
}

}  // namespace turnout::serving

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

std::size_t cost_of(const Request& request, const RouteJob& job) {
  constexpr std::size_t kPerMessage = 16;  // any text has a few tokens, and is scored
  constexpr std::size_t kReadingsWithMulti = 8;
  constexpr std::size_t kCandidatesForByte = 8;
  const std::size_t routes = job.snapshot->router.info().routes.size();
  std::size_t cost = std::min<std::size_t>(job.options.top_k, routes) / kCandidatesForByte;
  for (const Message& message : request.messages) {
    const bool is_read = message.role == "user" || message.role == "assistant";
    cost += kPerMessage + (is_read ? message.content.size() : 0);
  }
  return job.options.multi ? cost * kReadingsWithMulti : cost;
}

// Names every member, so that a new option does not compile until it is compared too.
bool is_same(const RouteOptions& a, const RouteOptions& b) {
  const auto& [top_k, explain, early_exit, allow, deny, judge, multi, current_route, harness_tags] = a;
  return top_k == b.top_k && explain == b.explain && early_exit == b.early_exit && allow == b.allow &&
         deny == b.deny && judge == b.judge && multi == b.multi && current_route == b.current_route &&
         harness_tags == b.harness_tags;
}

}  // namespace

RouteTask::RouteTask(RouteJob job, int threads, Metrics& metrics, const http::Log& log)
    : metrics_(metrics),
      log_(log),
      slice_cost_(kSliceCost * threads),
      calls_llm_(!job.options.judge.url.empty() || job.snapshot->router.info().method == kLlmMethod),
      left_{.texts = job.requests.size()} {
  for (const Request& request : job.requests) {
    cost_ += cost_of(request, job);
    left_.bytes += bytes_of(request);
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
  const std::span<const Request> rest = std::span(job.requests).last(left_.texts);
  std::size_t count = 0;
  for (std::size_t cost = 0; count < rest.size(); ++count) {
    cost += cost_of(rest[count], job);
    if (count > 0 && (calls_llm_ || cost > slice_cost_)) break;
    left_.bytes -= bytes_of(rest[count]);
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
  if (left_.texts == 0) finish(job, std::move(decisions_), nullptr);
  return left_.texts > 0;
}

void RouteTask::route_together(std::span<RouteJob> jobs) {
  std::vector<Request> requests;
  for (RouteJob& job : jobs) std::ranges::move(job.requests, std::back_inserter(requests));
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
  for (const Decision& decision : decisions) {
    metrics_.decisions.add({{"router", job.router},
                            {"route", decision.route.value_or("")},
                            {"verdict", to_string(decision.verdict)}});
    metrics_.certainty.add({{"router", job.router}}, decision.certainty);
    if (decision.declined) metrics_.declined.add({{"router", job.router}, {"route", *decision.declined}});
  }
  try {
    job.done(std::move(job.requests), std::move(decisions), failure);
  } catch (const std::exception& error) {  // the other jobs of the pass still get theirs
    log_(fmt::format("a request failed: {}", error.what()));
  }
}

}  // namespace turnout::serving

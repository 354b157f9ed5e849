// The way of a request through a router that has a classifier:
//
//   request -> Plan -> views -> tokens -> Classifier -> predictions -> choose() -> Decision
//
// Those steps are in text/plan.h, text/recipe.h, classifier/classifier.h, text/choose.h and route_call.h.
#include <optional>
#include <utility>

#include "base/same_text.h"
#include "routing/router/judge.h"
#include "routing/router/method.h"
#include "routing/router/route_call.h"
#include "routing/router/state.h"
#include "routing/router/unreadable.h"
#include "routing/router/view.h"
#include "routing/text/choose.h"
#include "routing/text/plan.h"

namespace turnout::routing {
namespace {

// A request on its way.
struct RouteJob {
  Plan plan;
  // By view. choose() needs only the predictions; the chosen view's classification fills in the decision.
  std::vector<ViewPrediction> predictions{};
  std::vector<Classification> classifications{};
  Choice choice{};
  bool is_done = false;
};

struct NewView {
  RouteJob* job;
  std::size_t index;
  Reading reading{};
  std::optional<Classification> answer{};  // set early if the model has nothing to say
};

void read_view(const RouteCall& call, const Query& query, NewView& view) {
  const Plan& plan = view.job->plan;
  const View& wanted = plan.views()[view.index];
  view.reading = plan.read(call.state().classifier.loaded->model.tokenizer, wanted);
  // A last line of "👍" does not speak for a long text.
  if (view.reading.has_illegible && wanted.kind != View::Kind::kEnd) {
    const bool is_whole = wanted.kind == View::Kind::kConversation;
    view.answer = classify_by_hash(
        call.state(), is_whole ? hash_of(plan.conversation()) : same_text_hash(wanted.text), query);
  }
  if (!view.answer && view.reading.empty) view.answer = call.classify_nothing();
}

// Classifies views of any number of requests in one batch.
void classify_views(const RouteCall& call, const inference::Backbone& backbone, std::span<NewView> views,
                    const Query& query) {
  constexpr std::size_t kViewsPerTask = 16;
  const Classifier& classifier = call.state().classifier;
  classifier.loaded->pool.for_ranges(views.size(), kViewsPerTask, [&](std::size_t begin, std::size_t end) {
    for (NewView& view : views.subspan(begin, end - begin)) read_view(call, query, view);
  });

  std::vector<inference::Prompt> prompts;
  prompts.reserve(views.size());
  for (NewView& view : views) {
    if (!view.answer) prompts.push_back(std::move(view.reading.prompt));
  }
  std::vector<Classification> answers = classifier.classify(backbone, prompts, query);

  std::size_t prompt = 0;
  for (auto& [job, index, reading, answer] : views) {
    const std::size_t tokens = answer ? 0 : prompts[prompt].ids.size();
    if (!answer) {
      answer = std::move(answers[prompt++]);
      discount_opaque_examples(call.state().examples, *answer);
      weigh_wording(call.state(), job->plan.views()[index].text, *answer);
      if (reading.has_illegible) answer->is_exact_match = false;
    }
    job->classifications[index] = *std::move(answer);
    job->predictions[index] = call.prediction(job->classifications[index], tokens, reading.truncated);
  }
}

// Gives each view that the plans have gained its prediction.
void predict_new_views(const RouteCall& call, const inference::Backbone& backbone, std::span<RouteJob> jobs) {
  std::vector<NewView> usual;
  std::vector<NewView> to_last_stage;
  usual.reserve(jobs.size());
  for (RouteJob& job : jobs) {
    const std::span<const View> views = job.plan.views();
    for (std::size_t i = job.predictions.size(); i < views.size(); ++i)
      (views[i].may_exit_early ? usual : to_last_stage).push_back({&job, i});
    job.predictions.resize(views.size());
    job.classifications.resize(views.size());
  }
  classify_views(call, backbone, usual, call.query());
  if (to_last_stage.empty()) return;
  Query through_all_stages = call.query();
  through_all_stages.early_exit = false;
  classify_views(call, backbone, to_last_stage, through_all_stages);
}

// Chooses again with the new predictions, and extends the plans of the choices that are still open. Returns
// whether any plan has gained a view.
bool choose_or_extend(std::span<RouteJob> jobs) {
  bool has_new_views = false;
  for (RouteJob& job : jobs) {
    if (job.is_done) continue;
    job.choice = choose(job.plan, job.predictions);
    job.is_done = !job.choice.need || !job.plan.extend(*job.choice.need);
    has_new_views = has_new_views || !job.is_done;
  }
  return has_new_views;
}

Decision finish(const RouteCall& call, std::optional<Judge>& judge, RouteJob& job) {
  const Choice& choice = job.choice;
  const Classification source =
      choice.view ? std::move(job.classifications[*choice.view]) : classify_as(choice.prediction.route);
  if (!judge || !choice.needs_judge()) return call.decision(choice, source);
  const Ruling ruling = judge->ask(job.plan.conversation(), source.ranked, call.neighbours(source));
  return call.decision(choose(job.plan, job.predictions, ruling.chosen), source, ruling.usage,
                       ruling.judgement);
}

std::vector<Decision> route_requests(const Router::State& state, const inference::Backbone& backbone,
                                     std::span<const Request> requests, const RouteOptions& options) {
  std::optional<Judge> judge;
  if (options.judge != LlmEndpoint()) judge.emplace(state, options.judge);
  const RouteCall call(state, options);

  std::vector<RouteJob> jobs;
  jobs.reserve(requests.size());
  for (const Request& request : requests) jobs.push_back({call.plan(request)});
  for (bool has_new_views = true; has_new_views; has_new_views = choose_or_extend(jobs))
    predict_new_views(call, backbone, jobs);

  std::vector<Decision> decisions;
  decisions.reserve(jobs.size());
  for (RouteJob& job : jobs) decisions.push_back(finish(call, judge, job));
  return decisions;
}

}  // namespace

std::vector<Decision> ClassifierMethod::route(const Router::State& state, std::span<const Request> requests,
                                              const RouteOptions& options) const {
  return route_requests(state, *state.classifier.loaded->backbone, requests, options);
}

std::vector<Decision> route_on(const Router& router, const inference::Backbone& backbone,
                               std::span<const Request> requests, const RouteOptions& options) {
  return route_requests(Router::State::of(router), backbone, requests, options);
}

bool can_route_in_prefill(const Router& router, const Request& request, const RouteOptions& options) {
  if (request.routes || options.judge != LlmEndpoint()) return false;
  // A router of outcomes always reads one prompt.
  return router.info().outcomes || RouteCall(Router::State::of(router), options).plan(request).has_one_view();
}

}  // namespace turnout::routing

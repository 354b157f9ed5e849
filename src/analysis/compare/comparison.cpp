#include "turnout/comparison.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/compare/runs.h"
#include "analysis/compare/scores.h"
#include "analysis/compare/stopwatch.h"
#include "analysis/eval/evaluate.h"
#include "base/fail.h"
#include "base/resource_limits.h"
#include "base/utf8.h"
#include "routing/outcomes/outcome_table.h"
#include "routing/router/view.h"
#include "routing/training/model_choice.h"

namespace turnout {

using namespace analysis;

namespace {

constexpr std::size_t kMaxRuns = 2000;
// For the rows that all the runs together keep whole, to fit a temperature on.
constexpr std::size_t kSampleBytesOfAll = std::size_t{2} << 30;

void check(const CompareOptions& options) {
  if (options.contenders.empty()) fail<UsageError>("there is nothing to compare; give a contender");
  if (options.seeds < 1) fail<UsageError>("a comparison needs at least one seed, not {}", options.seeds);
  if (const std::size_t runs = options.contenders.size() * options.seeds; runs > kMaxRuns)
    fail<UsageError>("that makes {} runs, and the limit is {}; sweep fewer values or seeds", runs, kMaxRuns);
  const auto draws_none = [](const Contender& contender) { return contender.examples == std::size_t{0}; };
  if (options.test_examples == std::size_t{0} || std::ranges::any_of(options.contenders, draws_none))
    fail<UsageError>("a draw of 0 examples a route leaves nothing; ask for 1 or more");
}

inference::Extent extent_of(std::span<Run* const> runs) {
  inference::Extent extent;
  for (const Run* run : runs) {
    const inference::Extent own = run->training->extent();
    extent = {std::max(extent.layers, own.layers), std::max(extent.max_tokens, own.max_tokens),
              own.precision};
  }
  return extent;
}

// Sets the standing's parameters and bytes.
void measure_size(const Router& router, Standing& standing) {
  for (const routing::Stage& stage : routing::stages_of(router)) {
    standing.parameters += stage.head->parameters();
    for (const auto& [name, tensor] : stage.head->tensors())
      standing.head_bytes += name.starts_with(routing::kRefitPrefix) ? 0 : tensor.bytes.size();
  }
  standing.model_bytes = inference::weights_per_layer(routing::model_of(router)->model.shape) *
                         router.info().layers *
                         (router.info().precision == Precision::kInt8 ? 1 : sizeof(float));
}

// `requests` is not empty.
Latency measure_latency(const Router& router, std::span<const Request> requests) {
  const inference::LoadedModel& loaded = *routing::model_of(router);
  const routing::Head& last = *routing::stages_of(router).back().head;
  router.route(requests[0], {.early_exit = false});  // brings the weights into memory

  Stopwatch whole;
  for (const Request& request : requests) whole.time([&] { return router.route(request); });

  Stopwatch tokenize;
  Stopwatch model;
  Stopwatch transform;
  Stopwatch scoring;
  for (const Request& request : requests) {
    const routing::Reading reading = tokenize.time([&] {
      return routing::read_text(loaded.model.tokenizer, routing::recipe_of(router),
                                routing::text_of(request));
    });
    if (reading.empty) continue;
    const std::vector<float> values = model.time(
        [&] { return inference::extract_features(*loaded.backbone, {&reading.prompt, 1}, last.taps()); });
    scoring.time([&] { return last.score(reading.prompt.features(values)); });
    transform.time([&] { return last.placed(reading.prompt.features(values)); });
  }
  return {.tokenize = tokenize.median(),
          .model = model.median(),
          .transform = transform.median(),
          .head = std::max(scoring.median() - transform.median(), 0.0),
          .whole = whole.median(),
          .whole_mean = whole.mean()};
}

class Comparer {
 public:
  Comparer(std::span<const Example> examples, const CompareOptions& options, const Runtime& runtime)
      : examples_(examples),
        options_(options),
        runtime_(runtime),
        evaluations_(options.contenders.size()),
        held_out_(options.contenders.size()) {
    for (const TestSet& test : options.tests) tests_.emplace_back(test.examples);
    if (tests_.empty()) tests_.push_back(examples);
    result_.seeds = options.seeds;
    for (std::size_t contender = 0; contender < options.contenders.size(); ++contender) {
      result_.standings.push_back({options.contenders[contender].labels});
      evaluations_[contender].resize(tests_.size());
      for (int seed = 0; seed < options.seeds; ++seed) runs_.push_back(prepare(contender, seed));
    }
  }

  Comparison run_all() {
    for (const auto& [key, loaded] : models_) {
      loaded->model.backend->check_memory(extent_of(runs_on(*loaded)), memory_limit());
    }
    // An endpoint that is down shows at once, and so costs no local work.
    for (std::size_t first = 0; first < runs_.size(); first += options_.seeds) {
      if (runs_[first].training) continue;
      const std::span<Run> seeds = std::span(runs_).subspan(first, options_.seeds);
      if (auto warning =
              run_llm(seeds, tests_, options_, runtime_.progress, result_.standings[seeds[0].contender]))
        warn(*std::move(warning));
      for (Run& run : seeds) record(run);
    }
    for (const auto& [key, loaded] : models_) run_all_on(*loaded);
    for (std::size_t contender = 0; contender < result_.standings.size(); ++contender) {
      Standing& standing = result_.standings[contender];
      for (std::size_t set = 0; set < tests_.size(); ++set) {
        standing.tests.push_back(summarise(test_name(set), evaluations_[contender][set]));
      }
      if (!held_out_[contender].empty()) standing.held_out = spread_of(held_out_[contender]);
    }
    return std::move(result_);
  }

 private:
  // Every run is checked before any begins, so that a mistake in the last one costs no time.
  Run prepare(std::size_t index, unsigned seed) {
    const Contender& contender = options_.contenders[index];
    std::shared_ptr<const Draw>& draw = draws_[{contender.routes, contender.examples, seed}];
    if (!draw)
      draw = std::make_shared<Draw>(
          draw_rows(examples_, options_.tests, contender, options_.test_examples, seed));
    TrainOptions training = contender.training;
    training.seed = seed;
    std::erase_if(training.routes,
                  [&](const RouteDetails& route) { return draw->dropped.contains(route.name); });
    if (training.method == kLlmMethod) return {index, draw, nullptr, Router::train(draw->training, training)};
    if (routing::leaves_model_open(training)) training.model = chosen_model(contender, *draw, training);
    const auto open = [&](std::string_view name) {
      std::shared_ptr<inference::LoadedModel>& loaded =
          models_[{std::string(name), contender.training.precision}];
      if (!loaded)
        loaded = std::make_shared<inference::LoadedModel>(
            inference::Model::open(name, runtime_.progress, runtime_.threads), runtime_.threads);
      return loaded;
    };
    const std::size_t sample_bytes =
        std::min(routing::kSampleBytes, kSampleBytesOfAll / (options_.contenders.size() * options_.seeds));
    return {index, draw,
            std::make_unique<routing::Training>(draw->training, std::move(training), open, ProgressCallback(),
                                                sample_bytes)};
  }

  // Contenders that differ only in their settings or seed share a model, so that it is those that are
  // compared.
  const std::string& chosen_model(const Contender& contender, const Draw& draw,
                                  const TrainOptions& training) {
    std::string& model = chosen_models_[{contender.routes, contender.examples, training.layers}];
    if (model.empty()) model = routing::choose_model(draw.training, training, runtime_).model;
    return model;
  }

  std::vector<Run*> runs_on(const inference::LoadedModel& loaded) {
    std::vector<Run*> runs;
    for (Run& run : runs_) {
      if (run.training && run.training->model().get() == &loaded) runs.push_back(&run);
    }
    return runs;
  }

  void warn(std::string warning) {
    if (std::ranges::find(result_.warnings, warning) == result_.warnings.end())
      result_.warnings.push_back(std::move(warning));
  }

  std::string test_name(std::size_t set) const {
    return options_.tests.empty() ? "held out" : options_.tests[set].name;
  }

  void run_all_on(inference::LoadedModel& loaded) {
    const std::vector<Run*> runs = runs_on(loaded);
    loaded.load(extent_of(runs), runtime_.progress);
    result_.threads = loaded.pool.threads();
    for (const std::vector<Run*>& group : group_runs(runs)) {
      const PassCounts counts = run_group(group, tests_, runtime_.progress);
      result_.prompts_asked += counts.asked;
      result_.prompts_run += counts.run;
      for (Run* run : group) record(*run);
    }
    loaded.backbone.reset();
  }

  // A contender's runs come here in the order of their seeds.
  void record(Run& run) {
    const Router router = std::exchange(run.router, std::nullopt).value();
    if (evaluations_[run.contender][0].empty()) measure(router, *run.draw, result_.standings[run.contender]);
    if (router.info().held_out > 0) held_out_[run.contender].push_back(router.info().held_out_accuracy);
    for (std::size_t set = 0; set < tests_.size(); ++set) {
      std::vector<Example> tested;
      for (const std::size_t index : run.draw->tested[set]) tested.push_back(tests_[set][index]);
      Evaluation& scores = evaluations_[run.contender][set].emplace_back();
      if (!tested.empty()) scores = score_decisions(router, tested, std::move(run.decisions[set]));
      scores.mistakes = {};
      if (scores.also_in_training > 0)
        warn(fmt::format("{}: some of its examples were also trained on, which flatters the scores",
                         test_name(set)));
      if (!scores.unknown_routes.empty()) {
        warn(fmt::format("{}: the training data lacks routes such as '{}', whose examples count as wrong",
                         test_name(set), excerpt(scores.unknown_routes[0])));
      }
    }
  }

  void measure(const Router& router, const Draw& draw, Standing& standing) const {
    standing.info = router.info();
    if (standing.info.method == kLlmMethod) return;
    measure_size(router, standing);
    std::vector<const Request*> tested;
    for (std::size_t set = 0; set < tests_.size(); ++set) {
      for (const std::size_t index : draw.tested[set]) tested.push_back(&tests_[set][index].request);
    }
    std::vector<Request> requests(std::min(options_.timed, tested.size()));
    if (requests.empty()) return;
    for (std::size_t i = 0; i < requests.size(); ++i)
      requests[i] = *tested[i * tested.size() / requests.size()];
    standing.latency = measure_latency(router, requests);
    const double core_hours =
        1e6 * standing.latency->whole_mean * static_cast<double>(result_.threads) / 3600;
    standing.cost = core_hours * options_.core_hour_price;
  }

  using Count = std::optional<std::size_t>;

  std::span<const Example> examples_;
  const CompareOptions& options_;
  const Runtime& runtime_;
  std::vector<std::span<const Example>> tests_;
  std::map<std::tuple<Count, Count, unsigned>, std::shared_ptr<const Draw>> draws_;
  std::map<std::pair<std::string, Precision>, std::shared_ptr<inference::LoadedModel>> models_;
  std::map<std::tuple<Count, Count, std::optional<int>>, std::string> chosen_models_;
  std::vector<Run> runs_;
  std::vector<std::vector<std::vector<Evaluation>>> evaluations_;  // by contender, test set and seed
  std::vector<std::vector<double>> held_out_;                      // by contender and seed
  Comparison result_;
};

}  // namespace

Comparison compare(std::span<const Example> examples, const CompareOptions& options, const Runtime& runtime) {
  check(options);
  routing::require_labels(examples);
  for (const TestSet& test : options.tests) routing::require_labels(test.examples);
  return Comparer(examples, options, runtime).run_all();
}

std::vector<std::string> method_settings(const std::string& method) {
  if (method == kLlmMethod) return {"url", "model", "timeout"};
  const std::vector<std::string_view> keys = routing::settings_of(routing::find_method(method, {}));
  return {keys.begin(), keys.end()};
}

}  // namespace turnout

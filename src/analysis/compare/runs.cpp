#include "analysis/compare/runs.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <tuple>

#include "analysis/compare/shared_passes.h"
#include "analysis/eval/evaluate.h"
#include "routing/router/view.h"

namespace turnout::analysis {
namespace {

constexpr std::size_t kGroupBytes = std::size_t{4} << 30;
// Few enough that progress shows, and enough to keep the threads busy.
constexpr std::size_t kRowsPerStep = 256;

auto input_key(const routing::Training& training) {
  const routing::InputRecipe& recipe = training.recipe();
  return std::tuple(training.model().get(), recipe.prefix, recipe.suffix, recipe.pool_affixes,
                    recipe.max_tokens, recipe.reads_tail, recipe.drops_courtesies);
}

// A method that reads moments keeps a few copies for each route; any other keeps its rows.
std::size_t bytes_to_fit(const Run& run) {
  const std::vector<inference::Tap>& taps = run.training->taps();
  const std::size_t rows =
      taps[0].site == inference::Site::kHidden ? run.draw->training.size() : 4 * run.training->route_count();
  return rows * feature_size(run.training->model()->model.shape, taps) * sizeof(float);
}

class RunGroup {
 public:
  RunGroup(std::span<Run* const> runs, const ProgressCallback& progress, std::size_t feature_bytes)
      : runs_(runs),
        loaded_(runs[0]->training->model()),
        passes_(*loaded_->backbone, loaded_->pool, all_taps(runs)),
        progress_(progress),
        rows_held_(std::max<std::size_t>(feature_bytes / passes_.bytes_per_prompt(), 1)),
        rows_per_step_(std::min(rows_held_, kRowsPerStep)) {}

  // The runs go through the examples in step, by rank, so that a pass can be forgotten once all have had it.
  void train() {
    std::set<std::uint64_t> distinct;
    for (const Run* run : runs_) {
      for (const Example& example : run->draw->training)
        distinct.insert(routing::shuffle_key(example.request));
    }
    const std::vector<std::uint64_t> ranks(distinct.begin(), distinct.end());
    for (std::size_t done = 0; done < ranks.size();) {
      report("reading examples", done, ranks.size());
      make_room();
      done = std::min(done + rows_per_step_, ranks.size());
      for (Run* run : runs_) run->training->read_until(ranks[done - 1], passes_);
    }
    report("reading examples", ranks.size(), ranks.size());
    for (std::size_t i = 0; i < runs_.size(); ++i) {
      report("fitting", i, runs_.size());
      runs_[i]->router = runs_[i]->training->finish(passes_);
      runs_[i]->training.reset();
    }
    report("fitting", runs_.size(), runs_.size());
  }

  void test(std::size_t set, std::span<const Example> examples) {
    std::set<std::size_t> distinct;
    for (Run* run : runs_) {
      distinct.insert(run->draw->tested[set].begin(), run->draw->tested[set].end());
      run->decisions.emplace_back();
    }
    const std::vector<std::size_t> indices(distinct.begin(), distinct.end());
    for (std::size_t done = 0; done < indices.size();) {
      report("testing", done, indices.size());
      make_room();
      done = std::min(done + rows_per_step_, indices.size());
      for (Run* run : runs_) decide_until(indices[done - 1], set, examples, *run);
    }
    report("testing", indices.size(), indices.size());
  }

  PassCounts counts() const { return {passes_.asked(), passes_.ran()}; }

 private:
  static std::vector<inference::Tap> all_taps(std::span<Run* const> runs) {
    std::vector<inference::Tap> taps;
    for (const Run* run : runs) std::ranges::copy(run->training->taps(), std::back_inserter(taps));
    return taps;
  }

  void report(std::string_view task, std::size_t done, std::size_t total) const {
    if (progress_ && total > 0) progress_({task, done, total});
  }

  void make_room() {
    if (passes_.ran() - ran_when_cleared_ + rows_per_step_ <= rows_held_) return;
    passes_.clear();
    ran_when_cleared_ = passes_.ran();
  }

  void decide_until(std::size_t last, std::size_t set, std::span<const Example> examples, Run& run) const {
    const std::vector<std::size_t>& indices = run.draw->tested[set];
    std::vector<Decision>& decisions = run.decisions[set];
    std::vector<Request> requests;
    for (std::size_t i = decisions.size(); i < indices.size() && indices[i] <= last; ++i)
      requests.push_back(examples[indices[i]].request);
    std::vector<Decision> more =
        routing::route_on(run.router.value(), passes_, requests, {.top_k = kRanksScored});
    std::ranges::move(more, std::back_inserter(decisions));
  }

  std::span<Run* const> runs_;
  std::shared_ptr<const inference::LoadedModel> loaded_;
  SharedPasses passes_;
  const ProgressCallback& progress_;
  std::size_t rows_held_;
  std::size_t rows_per_step_;
  std::size_t ran_when_cleared_ = 0;
};

}  // namespace

std::vector<std::vector<Run*>> group_runs(std::span<Run* const> runs) {
  struct Open {
    std::size_t group = 0;
    std::size_t bytes = 0;
  };
  std::vector<std::vector<Run*>> groups;
  std::map<decltype(input_key(*runs[0]->training)), Open> open;
  for (Run* run : runs) {
    const std::size_t bytes = bytes_to_fit(*run);
    const auto [entry, is_first] = open.try_emplace(input_key(*run->training));
    if (is_first || entry->second.bytes + bytes > kGroupBytes) {
      entry->second = {groups.size(), 0};
      groups.emplace_back();
    }
    entry->second.bytes += bytes;
    groups[entry->second.group].push_back(run);
  }
  return groups;
}

PassCounts run_group(std::span<Run* const> group, std::span<const std::span<const Example>> tests,
                     const ProgressCallback& progress, std::size_t feature_bytes) {
  RunGroup work(group, progress, feature_bytes);
  work.train();
  for (std::size_t set = 0; set < tests.size(); ++set) work.test(set, tests[set]);
  return work.counts();
}

}  // namespace turnout::analysis

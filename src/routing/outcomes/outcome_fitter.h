#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "routing/outcomes/outcome_head.h"
#include "routing/outcomes/outcome_table.h"
#include "routing/outcomes/regression.h"
#include "turnout/router.h"

namespace turnout::routing {

// A model with fewer scores than this is chosen only if it is the best one.
inline constexpr std::size_t kMinOutcomes = 20;

struct OutcomeFit {
  std::shared_ptr<const OutcomeHead> head;
  OutcomeInfo info;
  std::vector<double> untried;  // by model: the share of prompts that are unlike those that it was scored on
  std::optional<std::size_t> rival;  // a model that scored higher than the best one, but not surely so
  bool scores_vary = true;           // if they do not, the dearest model gets every prompt
};

// Fits an OutcomeHead from a stream of the table's rows.
class OutcomeFitter {
 public:
  // `bytes` and `folds` are by row. The table and the pool outlive this.
  OutcomeFitter(const OutcomeTable& table, std::vector<Tap> taps, std::vector<double> bytes,
                std::vector<int> folds, ThreadPool& pool);

  // The next rows, in the table's order.
  void add(std::span<const Features> rows);
  // Call it once, after all the rows.
  OutcomeFit finish(double quality);

 private:
  void map_sample();
  void add_places(std::span<const std::span<const float>> rows);
  std::vector<Regression> regress_scores() const;
  // Each model's costs are fitted as multiples of their mean, which `scales` gets.
  std::vector<Regression> regress_costs(std::vector<float>& scales) const;
  Matrix weights_of(std::span<const Regression> scores, std::span<const Regression> costs) const;

  const OutcomeTable& table_;
  std::vector<Tap> taps_;
  std::vector<double> bytes_;
  std::vector<int> folds_;
  ThreadPool& pool_;
  SizeScale size_;
  Matrix sample_;  // the first rows, until they have made the map
  std::optional<PromptMap> map_;
  Matrix whitening_;  // makes the kernel's values into inputs on which a plain ridge is kernel ridge
  Matrix inputs_;
  std::vector<std::size_t> centres_;  // by row
};

}  // namespace turnout::routing

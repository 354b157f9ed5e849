#include "routing/linalg/minimise.h"

#include <LBFGS.h>

#include <limits>
#include <stdexcept>

#include "turnout/error.h"

namespace turnout::routing {

std::vector<float> minimise(const Objective& objective, std::vector<float> start, float tolerance,
                            int history) {
  std::vector<float>& best = start;
  double lowest = std::numeric_limits<double>::infinity();
  auto evaluate = [&](const Eigen::VectorXf& x, Eigen::VectorXf& gradient) {
    const double value = objective({x.data(), best.size()}, {gradient.data(), best.size()});
    if (value < lowest) {
      lowest = value;
      best.assign(x.data(), x.data() + x.size());
    }
    return static_cast<float>(value);
  };

  LBFGSpp::LBFGSParam<float> parameters;
  parameters.m = history;
  parameters.epsilon_rel = tolerance;
  parameters.max_iterations = 1000;
  parameters.linesearch = LBFGSpp::LBFGS_LINESEARCH_BACKTRACKING_WOLFE;
  // Stops once the value has settled to float precision.
  parameters.past = 3;
  parameters.delta = 1e-6F;
  Eigen::VectorXf x = Eigen::Map<const Eigen::VectorXf>(best.data(), static_cast<Eigen::Index>(best.size()));
  float value = 0;
  // LBFGS++ throws either standard exception when its line search stalls.
  try {
    LBFGSpp::LBFGSSolver<float, LBFGSpp::LineSearchBacktracking>(parameters).minimize(evaluate, x, value);
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error&) {
    return start;
  } catch (const std::logic_error&) {
    return start;
  }
  return start;
}

}  // namespace turnout::routing

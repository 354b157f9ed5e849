#pragma once

#include "serving/live/writer.h"

namespace turnout::serving::live {

// Fits the router again in the background, and commits the result as an entry if it passes the gate. It also
// measures the router on the validation examples and the check file: lessons keep its thresholds, but wrong
// ones make it worse, and only measuring shows that. Thread-safe. It holds no lock while it fits or measures.
class Refitter {
 public:
  Refitter(const Context& context, LogTail& tail, Synchronized<Applier>& applier, Follower& follower,
           Writer& writer)
      : context_(context), tail_(tail), applier_(applier), follower_(follower), writer_(writer) {}

  // Starts to measure, if there are examples to do it on.
  void start();
  // Returns false if a refit is running already.
  bool start_refit();
  // Starts one if the log has gained LiveOptions::refit_after lessons since the last.
  void refit_if_due(Applier& applier);
  Attempt last() const { return last_.get(); }
  std::optional<double> routed_error() const { return routed_error_.get(); }
  std::optional<RoutingCounts> check_routing() const { return check_routing_.get(); }

 private:
  void try_refit(Attempt& attempt);
  void measure_in_background();
  void measure_budget(const Router& router, std::string& logged);
  void measure_check_file(const Router& router, std::string& logged);

  const Context& context_;
  LogTail& tail_;
  Synchronized<Applier>& applier_;
  Follower& follower_;
  Writer& writer_;
  Synchronized<Attempt> last_;  // its lock guards `refitting_thread_` too
  Synchronized<std::optional<double>> routed_error_;
  Synchronized<std::optional<RoutingCounts>> check_routing_;
  std::jthread refitting_thread_;
  std::jthread measuring_thread_;
};

}  // namespace turnout::serving::live

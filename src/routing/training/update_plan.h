// What a lesson does to a router's routes and rows, worked out before any model runs.
#pragma once

#include <list>
#include <vector>

#include "routing/router/state.h"
#include "turnout/learning.h"

namespace turnout::routing {

struct UpdatePlan {
  struct Row {
    const Example* example;
    std::size_t route;  // its new number; kNoRoute for a negative
    Origin origin;
    bool correction = false;
  };

  // Throws for a lesson that names what the router lacks, or that its method cannot learn.
  UpdatePlan(const Router::State& state, const Lesson& lesson);
  UpdatePlan(const UpdatePlan&) = delete;
  UpdatePlan& operator=(const UpdatePlan&) = delete;

  // Leaves out the examples that the router has and gets right, and removes the rows that the others replace.
  // `is_right` is by row.
  void deduplicate(const Router::State& state, const std::vector<bool>& is_right);

  std::vector<std::string> routes;  // sorted
  std::vector<RouteDetails> details;
  HeadUpdate update;
  std::vector<Row> rows;       // examples first
  std::size_t known = 0;       // how many examples deduplicate() left out
  std::size_t relabelled = 0;  // how many stored rows it removed for having another label

 private:
  void plan_routes(const RouterInfo& info, const Lesson& lesson);
  void plan_removals(const ExampleStore& store, const Lesson& lesson);
  void plan_rows(const Router::State& state, const Lesson& lesson);
  void add_text(std::string text, std::size_t route, Origin origin);
  void check_no_route_is_emptied(const ExampleStore& store) const;
  std::size_t place_of_route(const std::string& name) const;

  std::list<Example> added_;
};

}  // namespace turnout::routing

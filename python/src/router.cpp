// _core.Router is turnout::Router. turnout/_router.py gives it its signatures and its documentation.
#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <utility>

#include "background.h"
#include "bindings.h"
#include "data/importers/formats.h"
#include "turnout/activations.h"
#include "turnout/evaluation.h"
#include "turnout/learning.h"
#include "turnout/outcomes.h"
#include "values.h"

namespace turnout::python {
namespace {

namespace fs = std::filesystem;

Router train(const Dataset& data, const Dataset& validation, const nb::dict& keywords, int threads,
             nb::handle report) {
  data::require_examples(validation);
  TrainOptions options = to_train_options(keywords);
  options.routes = data.routes;
  options.validation = validation.examples;
  return in_background(
      [examples = data.examples, options = std::move(options), threads](const ProgressCallback& progress) {
        return Router::train(examples, options, {threads, progress});
      },
      report);
}

Router load(const fs::path& file, nb::handle model, nb::handle llm, int threads, nb::handle report) {
  const LoadOptions options{model.is_none() ? "" : to_text(model, "model"), to_endpoint(llm, "llm")};
  const Runtime runtime{threads, interruptible(report)};
  return without_gil([&] { return Router::load(file, options, runtime); });
}

void save(const Router& router, const fs::path& file, bool examples, bool bundle, bool overwrite) {
  without_gil([&] { router.save(file, {.examples = examples, .bundle = bundle, .overwrite = overwrite}); });
}

Decision route(const Router& router, nb::handle given, const nb::dict& keywords) {
  const Request request = to_request(given);
  const RouteOptions options = to_route_options(keywords);
  return without_gil([&] { return router.route(request, options); });
}

// At most `rows` from the front, and fewer if they are long.
std::span<const Request> first_slice(std::span<const Request> requests, std::size_t rows) {
  constexpr std::size_t kBytesPerRow = 256;
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < std::min(rows, requests.size()) && bytes < rows * kBytesPerRow;
       ++count) {
    // Little more than the ends of a text is read.
    for (const Message& message : requests[count].messages)
      bytes += std::min(message.content.size(), 8 * kBytesPerRow);
  }
  return requests.first(count);
}

// In slices of about a tenth of a second, between which Ctrl-C is heard. Slicing changes no decision.
nb::list route_batch(const Router& router, nb::handle given, const nb::dict& keywords, nb::handle report) {
  constexpr std::chrono::milliseconds kSliceTime{100};
  constexpr std::size_t kFewestRows = 16;
  constexpr std::size_t kMaxRows = 1024;
  const RouteOptions options = to_route_options(keywords);
  const ProgressCallback progress = interruptible(report);
  const std::vector<Request> requests = to_requests(given);
  nb::list decisions;
  std::size_t rows = kFewestRows;
  do {  // once even for no requests, so that bad options are refused
    const auto slice = first_slice(std::span(requests).subspan(decisions.size()), rows);
    const auto start = std::chrono::steady_clock::now();
    std::vector<Decision> decided = without_gil([&] { return router.route_batch(slice, options); });
    const bool was_quick = std::chrono::steady_clock::now() - start < kSliceTime;
    rows = std::clamp(was_quick ? rows * 2 : rows / 2, kFewestRows, kMaxRows);
    for (Decision& decision : decided) decisions.append(nb::cast(std::move(decision)));
    progress({"routing", decisions.size(), requests.size()});
  } while (decisions.size() < requests.size());
  return decisions;
}

Router learn_lesson(const Router& router, const Dataset& data, nb::handle remove_routes,
                    nb::handle remove_examples, nb::handle rename, nb::handle report) {
  Lesson lesson{.examples = data.examples, .routes = data.routes};
  require_list(remove_routes, "remove_routes", "a list of routes");
  for (const nb::handle name : remove_routes) lesson.remove_routes.push_back(to_route(name, "remove_routes"));
  require_list(remove_examples, "remove_examples", "a list of texts or ids");
  for (const nb::handle example : remove_examples) {
    if (std::int64_t id = 0; PyIndex_Check(example.ptr()) != 0 && nb::try_cast(example, id)) {
      lesson.remove_ids.push_back(id);
    } else {
      lesson.remove_examples.push_back(to_request(example, "remove_examples"));
    }
  }
  if (!is_mapping(rename)) fail_type("rename", "a dict of old names and new", rename);
  for (const nb::handle pair : rename.attr("items")())
    lesson.rename_routes.emplace_back(to_route(nb::object(pair[0]), "rename"),
                                      to_route(nb::object(pair[1]), "rename"));
  const ProgressCallback progress = interruptible(report);
  return without_gil([&] { return learn(router, lesson, progress); });
}

// Through a backbone other than ours.
bool may_call_python(const Router& router) {
  return router.info().method != kLlmMethod &&
         (backbone_of(router).engine != "turnout" || backbone_warning(router));
}

nb::tuple refit_router(const Router& router, const Dataset& check, const Dataset& validation,
                       nb::handle report) {
  data::require_examples(check);
  data::require_examples(validation);
  const auto work = [router, options = RefitOptions{check.examples, validation.examples}](
                        const ProgressCallback& progress) { return refit(router, options, progress); };
  const ProgressCallback here = interruptible(report);
  Refit result =
      may_call_python(router) ? without_gil([&] { return work(here); }) : in_background(work, report);
  return nb::make_tuple(std::move(result.router), result.kept, result.held_out, result.before, result.after,
                        to_str(result.reason), result.routing_before, result.routing_after);
}

// The scores as JSON, and each mistake as its row, its kind and its decision.
nb::tuple evaluate_on(const Router& router, const Dataset& data, const nb::dict& keywords, nb::handle by,
                      nb::handle report) {
  data::require_examples(data);
  const RouteOptions options = to_route_options(keywords);
  const std::vector<std::string> fields = to_texts(by, "by");
  const ProgressCallback progress = interruptible(report);
  Evaluation evaluation =
      without_gil([&] { return evaluate(router, data.examples, progress, options, fields); });
  nb::list mistakes;
  for (Mistake& mistake : evaluation.mistakes) {
    const Example& example = data.examples[mistake.example];
    const std::vector<Message>& messages = example.request.messages;
    const char* kind = mistake.kind == Mistake::Kind::kRejected     ? "rejected"
                       : mistake.kind == Mistake::Kind::kWrongRoute ? "wrong_route"
                       : mistake.kind == Mistake::Kind::kNotRouted  ? "not_routed"
                                                                    : "wrongly_routed";
    mistakes.append(nb::make_tuple(mistake.example, to_str(messages.empty() ? "" : messages.back().content),
                                   example.route ? nb::object(to_str(*example.route)) : nb::none(), kind,
                                   std::move(mistake.decision)));
  }
  return nb::make_tuple(to_str(to_json(evaluation)), mistakes);
}

// As JSON.
nb::str evaluate_dial(const Router& router, const Dataset& data, const nb::dict& keywords,
                      nb::handle report) {
  const RouteOptions options = to_route_options(keywords);
  const ProgressCallback progress = interruptible(report);
  return to_str(
      without_gil([&] { return to_json(evaluate_outcomes(router, data.examples, progress, options)); }));
}

}  // namespace

void bind_router(nb::module_& module) {
  const auto any = [](const char* name) { return nb::arg(name).none(); };
  module.def(
      "check_request",
      [](nb::handle request, nb::handle what) { to_request(request, to_text(what, "what")); }, any("request"),
      nb::arg("what"));
  nb::class_<Router>(module, "Router", nb::is_final())
      .def_static("train", &train, nb::arg("data"), nb::arg("validation"), nb::arg("options"),
                  nb::arg("threads"), any("progress"))
      .def_static("load", &load, nb::arg("file"), any("model"), any("llm"), nb::arg("threads"),
                  any("progress"))
      .def("save", &save, nb::arg("file"), nb::arg("examples"), nb::arg("bundle"), nb::arg("overwrite"))
      .def("route", &route, any("request"), nb::arg("options"))
      .def("route_batch", &route_batch, any("requests"), nb::arg("options"), any("progress"))
      .def("learn", &learn_lesson, nb::arg("data"), any("remove_routes"), any("remove_examples"),
           any("rename"), any("progress"))
      .def("refit", &refit_router, nb::arg("check"), nb::arg("validation"), any("progress"))
      .def("evaluate", &evaluate_on, nb::arg("data"), nb::arg("options"), any("by"), any("progress"))
      .def("evaluate_outcomes", &evaluate_dial, nb::arg("data"), nb::arg("options"), any("progress"))
      .def("export", [](const Router& router) { return without_gil([&] { return export_dataset(router); }); })
      .def("never_free", [](nb::pointer_and_handle<Router> router) { router.h.inc_ref(); })
      .def_prop_ro("info", &Router::info);
}

}  // namespace turnout::python

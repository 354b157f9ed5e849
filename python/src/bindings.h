// What the files of the module turnout._core share. Unless a function says otherwise, it needs the GIL.
//
// _core.Router is turnout::Router. The class that users see wraps one as its `_native`, and is made from one
// by Router._wrap(). A Decision or a RouterInfo is returned to Python as it is.
#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/examples.h"
#include "turnout/request.h"
#include "turnout/router.h"
#include "turnout/runtime.h"

namespace turnout::python {

namespace nb = nanobind;

// Each adds to the module what the file of its name defines.
void bind_activations(nb::module_& module);
void bind_dataset(nb::module_& module);
void bind_labelling(nb::module_& module);
void bind_records(nb::module_& module);
void bind_router(nb::module_& module);

// Raises TypeError: "WHAT: expected WANTED, not int".
[[noreturn]] void fail_type(std::string_view what, std::string_view wanted, nb::handle given);

// UTF-8, with U+FFFD for a lone surrogate. `what` names the argument in a TypeError.
std::string to_text(nb::handle text, std::string_view what);
// Of any iterable but a str, which would be taken letter by letter.
std::vector<std::string> to_texts(nb::handle texts, std::string_view what);
// A str, an integer or a bool as str() writes it, or an Enum's value.
std::string to_route(nb::handle route, std::string_view what);
// With U+FFFD for invalid UTF-8.
nb::str to_str(std::string_view text);

// A str, a list of messages, or a mapping with `text` or `messages` and perhaps `current_route` and `routes`.
Request to_request(nb::handle request, std::string_view what = "request");
std::vector<Request> to_requests(nb::handle requests);

// From the keyword arguments that turnout.RouteOptions and turnout.TrainOptions list.
RouteOptions to_route_options(const nb::dict& keywords);
TrainOptions to_train_options(const nb::dict& keywords);
LlmEndpoint to_endpoint(nb::handle endpoint, std::string_view what);

// For work without the GIL. It raises what a signal handler raises, so that Ctrl-C ends the work, and then
// calls report(task, done, total) unless that is None. `report` must outlive it.
ProgressCallback interruptible(nb::handle report = nb::none());

// nb::gil_scoped_release, but for daemon threads: with that, one that returns during shutdown aborts the
// program.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ~ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// nb::gil_scoped_acquire, but for daemon threads too.
class HeldGil {
 public:
  HeldGil();
  ~HeldGil() { PyGILState_Release(state_); }
  HeldGil(const HeldGil&) = delete;
  HeldGil& operator=(const HeldGil&) = delete;

 private:
  PyGILState_STATE state_;
};

// function(*arguments), for a user's code: that gives up the GIL now and then, so shutdown may find it there.
nb::object call_python(nb::handle function, const nb::tuple& arguments = nb::tuple());

template <typename Work>
auto without_gil(const Work& work) {
  const ReleasedGil released;
  return work();
}

}  // namespace turnout::python

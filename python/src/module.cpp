#include <unistd.h>

#include <array>
#include <exception>
#include <utility>

#include "bindings.h"
#include "turnout/error.h"

namespace turnout::python {
namespace {

// The library's remedies name the command's flags.
std::string with_keywords(std::string message) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kKeywords{
      {{"--text-column", "text_column="},
       {"--label-column", "label_column="},
       {"--sheet", "sheet="},
       {"with --model", "with model="}}};
  for (const auto& [flag, keyword] : kKeywords) {
    for (std::size_t at = 0; (at = message.find(flag, at)) != std::string::npos;)
      message.replace(at, flag.size(), keyword);
  }
  return message;
}

template <typename Exception>
void translate(const std::exception_ptr& thrown, void* type) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Exception& error) {
    PyErr_SetObject(static_cast<PyObject*>(type), to_str(with_keywords(error.what())).ptr());
  }
}

// The type is never freed, since the translator outlives the module.
template <typename Exception>
nb::handle bind_exception(nb::module_& module, const std::string& name, const char* doc, nb::handle bases) {
  PyObject* type = PyErr_NewExceptionWithDoc(("turnout." + name).c_str(), doc, bases.ptr(), nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr(name.c_str()) = nb::handle(type);
  nb::register_exception_translator(translate<Exception>, type);
  return type;
}

[[noreturn]] void sleep_until_exit() {
  while (true) pause();
}

// Before 3.14, Python ends a thread that asks for the GIL during shutdown by unwinding its stack, which C++
// does not survive. The thread sleeps instead, as it does from that version on. `acquire` must hold
// nothing with a destructor, which would run without the GIL.
template <typename Acquire>
auto acquire_or_sleep(const Acquire& acquire) noexcept {
  try {
    return acquire();
  } catch (...) {
    sleep_until_exit();
  }
}

PyGILState_STATE ensure_gil() {
  // There may be no interpreter left to make this thread a state in.
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) sleep_until_exit();
  return PyGILState_Ensure();
}

void bind_module(nb::module_& module) {
  // A daemon thread may hold a router at exit, and a forked child holds its parent's on purpose.
  nb::set_leak_warnings(false);
  module.attr("__version__") = TURNOUT_VERSION;
  const nb::handle error =
      bind_exception<Error>(module, "Error", "Bad input, or an operation that failed.", PyExc_RuntimeError);
  bind_exception<UsageError>(module, "UsageError", "An option that is wrong whatever the data.",
                             nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  bind_activations(module);
  bind_dataset(module);
  bind_records(module);
  bind_router(module);
  bind_labelling(module);
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  acquire_or_sleep([this] { PyEval_RestoreThread(state_); });
}

HeldGil::HeldGil() : state_(acquire_or_sleep(ensure_gil)) {}

nb::object call_python(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = acquire_or_sleep([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

ProgressCallback interruptible(nb::handle report) {
  if (!report.is_none() && PyCallable_Check(report.ptr()) == 0)
    fail_type("progress", "a function of task, done and total", report);
  return [report](const Progress& progress) {
    const HeldGil held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!report.is_none())
      call_python(report, nb::make_tuple(to_str(progress.task), progress.done, progress.total));
  };
}

}  // namespace turnout::python

NB_MODULE(_core, module) {
  turnout::python::bind_module(module);
}

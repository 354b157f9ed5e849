// turnout/activations.h. turnout/activations.py gives it its signatures and its documentation.
#include "turnout/activations.h"

#include <fmt/format.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <utility>

#include "base/fail.h"
#include "base/utf8.h"
#include "bindings.h"
#include "data/importers/formats.h"
#include "routing/router/view.h"

namespace turnout::python {
namespace {

using Floats = nb::ndarray<const float, nb::c_contig, nb::device::cpu>;
using Ids = std::vector<std::int32_t>;

constexpr std::array<std::string_view, 8> kSiteNames{"hidden", "q", "k", "v", "o", "gate", "up", "down"};
constexpr std::array<std::string_view, 6> kPoolingNames{"mean", "first",   "last",
                                                        "max",  "moments", "norm_moments"};

template <typename Enum>
Enum to_enum(nb::handle given, std::span<const std::string_view> names, std::string_view what) {
  const std::string name = to_text(given, what);
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    fail<UsageError>("there is no {} '{}'; choose one of: {}", what, excerpt(name), fmt::join(names, ", "));
  return static_cast<Enum>(found - names.begin());
}

TapSite to_site(nb::handle name) {
  return to_enum<TapSite>(name, kSiteNames, "site");
}

nb::str name_of(TapSite site) {
  return to_str(kSiteNames.at(static_cast<std::size_t>(site)));
}

template <typename T>
T as(nb::handle given, std::string_view what, std::string_view wanted) {
  T value{};
  if (!nb::try_cast(given, value)) fail_type(what, wanted, given);
  return value;
}

template <typename T>
T count(nb::handle record, const char* field) {
  return as<T>(nb::getattr(record, field), field, "an int from 0 up");
}

Ids ids(nb::handle record, const char* field) {
  return as<Ids>(nb::getattr(record, field), field, "a list of token ids");
}

std::string text(nb::handle record, const char* field) {
  return to_text(nb::getattr(record, field), field);
}

Floats to_floats(nb::handle given, std::string_view what) {
  auto values = as<Floats>(given, what, "float32 values in host memory, as a buffer or a DLPack tensor");
  if (!values.is_valid()) fail_type(what, "float32 values", given);
  return values;
}

PromptTokens to_prompt(nb::handle prompt) {
  return {ids(prompt, "ids"), count<std::size_t>(prompt, "pool_begin"),
          count<std::size_t>(prompt, "pool_end")};
}

std::vector<TapSpec> to_taps(const nb::list& given) {
  std::vector<TapSpec> taps;
  taps.reserve(given.size());
  for (const nb::handle tap : given) {
    taps.push_back({count<int>(tap, "layer"), to_site(nb::getattr(tap, "site")),
                    to_enum<TapPooling>(nb::getattr(tap, "pooling"), kPoolingNames, "pooling"),
                    as<bool>(nb::getattr(tap, "normalised"), "normalised", "a bool"),
                    count<std::size_t>(tap, "width")});
  }
  return taps;
}

nb::list from_stages(const std::vector<std::vector<TapSpec>>& stages) {
  nb::list lists;
  for (const std::vector<TapSpec>& stage : stages) {
    nb::list taps;
    for (const TapSpec& tap : stage) {
      taps.append(nb::make_tuple(tap.layer, name_of(tap.site), tap.width,
                                 to_str(kPoolingNames.at(static_cast<std::size_t>(tap.pooling))),
                                 tap.normalised));
    }
    lists.append(taps);
  }
  return lists;
}

// A Prefill that Python owns, or one that is lent to it for a call and that it may hold on to for longer.
class PrefillHandle {
 public:
  explicit PrefillHandle(Prefill&& prefill) : owned_(std::move(prefill)), prefill_(&*owned_) {}
  explicit PrefillHandle(Prefill* lent) : prefill_(lent) {}

  // Never with the GIL: scoring may wait for threads that are waiting to encode() for another caller.
  template <typename Use>
  auto use(const Use& work) {
    return without_gil([&] {
      const std::scoped_lock lock(mutex_);
      if (prefill_ == nullptr) fail<UsageError>("a prefill lasts only until run() returns; do not keep it");
      return work(*prefill_);
    });
  }

  void take_back() {
    const std::scoped_lock lock(mutex_);
    prefill_ = nullptr;
  }

 private:
  std::mutex mutex_;
  std::optional<Prefill> owned_;
  Prefill* prefill_;
};

class Loan {
 public:
  explicit Loan(std::span<Prefill> prefills) : prefills_(prefills) {}
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() {
    const ReleasedGil released;
    for (const auto& [handle, object] : handles_) handle->take_back();
  }

  nb::list lend() {
    nb::list objects;
    handles_.reserve(prefills_.size());
    for (Prefill& prefill : prefills_) {
      auto* handle = new PrefillHandle(&prefill);
      handles_.emplace_back(handle, nb::cast(handle, nb::rv_policy::take_ownership));
      objects.append(handles_.back().second);
    }
    return objects;
  }

 private:
  std::span<Prefill> prefills_;
  std::vector<std::pair<PrefillHandle*, nb::object>> handles_;
};

// It is called without the GIL. Its reference is a weak one, because the collector cannot see a cycle that
// passes through here; the routers of activations.py keep their backbone alive.
class PythonBackbone final : public ExternalBackbone {
 public:
  explicit PythonBackbone(nb::handle backbone) : backbone_(backbone) {}
  PythonBackbone(const PythonBackbone&) = delete;
  PythonBackbone& operator=(const PythonBackbone&) = delete;
  ~PythonBackbone() override {
    const nb::gil_scoped_acquire acquired;
    if (acquired) backbone_.reset();
    backbone_.release();  // an interpreter that is shutting down keeps it
  }

  BackboneInfo info() const override {
    const HeldGil held;
    const nb::object given = call("info");
    BackboneInfo info{.engine = text(given, "engine"),
                      .model = text(given, "model"),
                      .number_type = text(given, "number_type"),
                      .checksum = text(given, "checksum"),
                      .decoder = as<bool>(nb::getattr(given, "decoder"), "decoder", "a bool"),
                      .layers = count<int>(given, "layers"),
                      .max_tokens = count<int>(given, "max_tokens"),
                      .vocabulary = count<std::size_t>(given, "vocabulary")};
    const auto widths = as<nb::dict>(nb::getattr(given, "widths"), "widths", "a dict");
    for (const auto& [site, width] : widths)
      info.widths[to_site(site)] = as<std::size_t>(width, "widths", "ints from 1 up");
    return info;
  }

  Tokenization tokenization() const override {
    const HeldGil held;
    const nb::object given = call("tokenization");
    return {
        text(given, "tokenizer_json"),
        ids(given, "prefix"),
        ids(given, "suffix"),
        as<std::optional<std::int32_t>>(nb::getattr(given, "start_token"), "start_token", "an id or None"),
        ids(given, "chat_prefix"),
        ids(given, "chat_suffix"),
        text(given, "chat_template")};
  }

  Ids encode(std::string_view given, bool special) const override {
    const HeldGil held;
    return as<Ids>(call("encode", to_str(given), special), "encode()", "a list of token ids");
  }

  void run(std::span<Prefill> prompts) const override {
    const HeldGil held;
    Loan loan(prompts);
    call("_run", loan.lend());
  }

 private:
  template <typename... Arguments>
  nb::object call(const char* method, const Arguments&... arguments) const {
    return call_python(nb::getattr(backbone_(), method), nb::make_tuple(arguments...));
  }

  nb::weakref backbone_;
};

Router train_on_backbone(nb::handle given, const Dataset& data, const Dataset& validation,
                         const nb::dict& keywords, int threads, nb::handle report) {
  data::require_examples(validation);
  TrainOptions options = to_train_options(keywords);
  options.routes = data.routes;
  options.validation = validation.examples;
  const Runtime runtime{threads, interruptible(report)};
  const auto backbone = std::make_shared<const PythonBackbone>(given);
  return without_gil([&] { return train_on(backbone, data.examples, options, runtime); });
}

Router load_on_backbone(nb::handle given, const std::filesystem::path& file, int threads) {
  const auto backbone = std::make_shared<const PythonBackbone>(given);
  return without_gil([&] { return load_on(backbone, file, {.threads = threads}); });
}

nb::tuple info_of(const Router& router) {
  const BackboneInfo info = backbone_of(router);
  nb::dict widths;
  for (const auto& [site, width] : info.widths) widths[name_of(site)] = width;
  return nb::make_tuple(to_str(info.engine), to_str(info.model), to_str(info.number_type), info.layers,
                        info.max_tokens, info.vocabulary, widths, info.decoder, to_str(info.checksum));
}

PrefillHandle* of_request(const Router& router, nb::handle given, const nb::dict& keywords) {
  const Request request = to_request(given);
  const RouteOptions options = to_route_options(keywords);
  return new PrefillHandle(without_gil([&] { return Prefill(router, request, options); }));
}

PrefillHandle* of_prompt(const Router& router, nb::handle prompt, const nb::dict& keywords) {
  return new PrefillHandle(Prefill(router, to_prompt(prompt), to_route_options(keywords)));
}

PrefillHandle* of_taps(const nb::list& taps, nb::handle prompt) {
  return new PrefillHandle(Prefill(to_taps(taps), to_prompt(prompt)));
}

// The library sees only a run of floats, in which a transposed matrix or a whole batch would pass for tokens.
void check_shape(const Prefill& prefill, const Floats& values, TapSite site) {
  if (values.ndim() < 2) return;
  const std::size_t width = values.shape(values.ndim() - 1);
  if (values.shape(values.ndim() - 2) * width != values.size())
    fail<UsageError>("values: holds several prompts; give each one's rows to its own prefill");
  for (const std::vector<TapSpec>& stage : prefill.stages()) {
    const auto tap = std::ranges::find(stage, site, &TapSpec::site);
    if (tap != stage.end() && tap->width != width)
      fail<UsageError>("values: has rows of {} floats; give one row of {} for each token", width, tap->width);
  }
}

bool add(PrefillHandle& handle, int layer, nb::handle name, nb::handle given, std::size_t first_token,
         bool normalised, nb::handle given_scales) {
  const TapSite site = to_site(name);
  const Floats values = to_floats(given, "values");
  const Floats scales = given_scales.is_none() ? Floats() : to_floats(given_scales, "scales");
  const std::span<const float> row_scales(scales.data(), scales.is_valid() ? scales.size() : 0);
  return handle.use([&](Prefill& prefill) {
    check_shape(prefill, values, site);
    return prefill.add({layer, site, {values.data(), values.size()}, first_token, normalised, row_scales});
  });
}

bool add_pooled(PrefillHandle& handle, std::size_t stage, nb::handle given) {
  const Floats values = to_floats(given, "features");
  return handle.use(
      [&](Prefill& prefill) { return prefill.add_pooled(stage, {values.data(), values.size()}); });
}

bool wants(PrefillHandle& handle, int layer, nb::handle name, bool normalised) {
  const TapSite site = to_site(name);
  return handle.use([&](const Prefill& prefill) { return prefill.wants(layer, site, normalised); });
}

nb::tuple prompt_of(PrefillHandle& handle) {
  const PromptTokens prompt = handle.use(std::mem_fn(&Prefill::prompt));
  return nb::make_tuple(prompt.ids, prompt.pool_begin, prompt.pool_end);
}

nb::bytes features_of(PrefillHandle& handle) {
  const std::vector<float> features = handle.use([](const Prefill& prefill) {
    const std::span<const float> values = prefill.features();
    return std::vector(values.begin(), values.end());
  });
  return nb::bytes(features.data(), features.size() * sizeof(float));
}

bool can_prefill(const Router& router, nb::handle given, const nb::dict& keywords) {
  return routing::can_route_in_prefill(router, to_request(given), to_route_options(keywords));
}

}  // namespace

void bind_activations(nb::module_& module) {
  const auto any = [](const char* name) { return nb::arg(name).none(); };
  module.def("train_on", &train_on_backbone, nb::arg("backbone"), nb::arg("data"), nb::arg("validation"),
             nb::arg("options"), nb::arg("threads"), any("progress"));
  module.def("load_on", &load_on_backbone, nb::arg("backbone"), nb::arg("file"), nb::arg("threads"));
  module.def("backbone_of", &info_of, nb::arg("router"));
  module.def("backbone_warning", &backbone_warning, nb::arg("router"));
  module.def("taps_of", [](const Router& router) { return from_stages(taps_of(router)); }, nb::arg("router"));
  module.def("can_route_in_prefill", &can_prefill, nb::arg("router"), any("request"), nb::arg("options"));
  nb::class_<PrefillHandle>(module, "Prefill", nb::is_final())
      .def_static("of_request", &of_request, nb::arg("router"), any("request"), nb::arg("options"))
      .def_static("of_prompt", &of_prompt, nb::arg("router"), nb::arg("prompt"), nb::arg("options"))
      .def_static("of_taps", &of_taps, nb::arg("taps"), nb::arg("prompt"))
      .def("prompt", &prompt_of)
      .def("stages",
           [](PrefillHandle& handle) { return from_stages(handle.use(std::mem_fn(&Prefill::stages))); })
      .def("wants", &wants, nb::arg("layer"), any("site"), nb::arg("normalised"))
      .def("add", &add, nb::arg("layer"), any("site"), any("values"), nb::arg("first_token"),
           nb::arg("normalised"), any("scales"))
      .def("add_pooled", &add_pooled, nb::arg("stage"), any("features"))
      .def("done", [](PrefillHandle& handle) { return handle.use(std::mem_fn(&Prefill::done)); })
      .def("decision", [](PrefillHandle& handle) { return handle.use(std::mem_fn(&Prefill::decision)); })
      .def("features", &features_of);
}

}  // namespace turnout::python

#include "routing/heads/methods.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/fail.h"
#include "base/utf8.h"
#include "routing/heads/default/turnout_head.h"

namespace turnout::routing {
namespace {

constexpr std::string_view kPapersModel = "HuggingFaceTB/SmolLM2-135M-Instruct";
constexpr int kLatentGateTokens = 128;  // from Table 7 of the paper

// The first is the default.
const std::vector<Method>& methods() {
  using Context = const FitContext&;
  static const std::vector<std::string_view> own{"c", "spelling", "courtesies", "history", "declining"};
  static const std::vector<std::string_view> latentgate{"layer",     "k",     "c",      "grid",  "pooling",
                                                        "transform", "probe", "hidden", "epochs"};
  static const std::vector<std::string_view> statistics{"projections", "normalised", "tau"};
  static const std::vector<std::string_view> mlp{"hidden", "epochs"};
  static const std::vector<std::string_view> cosine{"layer", "pooling"};
  static const std::vector<Method> all{
      {"turnout", "", own, make_turnout_fitter, false},
      {"latentgate", kPapersModel, latentgate, make_latentgate_fitter, true, kLatentGateTokens},
      {"vecstat-kl", kPapersModel, statistics,
       [](Context c) { return make_statistics_fitter("vecstat-kl", c); }},
      {"vecstat-cos", kPapersModel, statistics,
       [](Context c) { return make_statistics_fitter("vecstat-cos", c); }},
      {"normstat", kPapersModel, statistics, [](Context c) { return make_statistics_fitter("normstat", c); }},
      {"avg-mlp", kPapersModel, mlp, [](Context c) { return make_mlp_fitter(Pooling::kMean, c); }},
      {"tail-mlp", kPapersModel, mlp, [](Context c) { return make_mlp_fitter(Pooling::kLast, c); }},
      {"cosine-examples", "small", cosine, [](Context c) { return make_cosine_fitter(false, c); }},
      {"cosine-centroids", "small", cosine, [](Context c) { return make_cosine_fitter(true, c); }}};
  return all;
}

}  // namespace

std::vector<std::string_view> settings_of(const Method& method) {
  std::vector<std::string_view> keys = method.settings;
  if (method.from_paper) keys.insert(keys.end(), {"prompt", "sink"});
  return keys;
}

const Method& find_method(std::string_view name, const Settings& settings) {
  const auto method = name.empty() ? methods().begin() : std::ranges::find(methods(), name, &Method::name);
  if (method == methods().end()) {
    std::vector<std::string_view> names;
    for (const Method& known : methods()) names.push_back(known.name);
    fail<UsageError>("unknown method '{}'; choose one of: {}, llm", excerpt(name), fmt::join(names, ", "));
  }
  const std::vector<std::string_view> keys = settings_of(*method);
  for (const auto& [key, value] : settings) {
    if (std::ranges::find(keys, key) == keys.end())
      fail<UsageError>("the method {} has no setting '{}'; it has: {}", method->name, excerpt(key),
                       fmt::join(keys, ", "));
  }
  return *method;
}

std::shared_ptr<const Head> load_head(const SavedHead& saved) {
  if (saved.taps.empty()) fail("a head has no taps");
  if (TurnoutHead::reads(saved.kind)) return std::make_shared<TurnoutHead>(saved);
  if (saved.kind == "latentgate" || saved.kind == "mlp") return load_latentgate(saved);
  if (saved.kind == "vecstat-kl" || saved.kind == "vecstat-cos" || saved.kind == "normstat")
    return load_statistics(saved);
  if (saved.kind == "cosine") return load_cosine(saved);
  fail("it has a head of the unknown kind '{}', perhaps from a later release", excerpt(saved.kind));
}

}  // namespace turnout::routing

#include "heads/methods.h"

#include <algorithm>
#include <string>

#include "base/fail.h"
#include "base/utf8.h"
#include "heads/latentgate.h"
#include "heads/statistics.h"
#include "heads/turnout_fitter.h"
#include "heads/turnout_head.h"

namespace turnout {
namespace {

constexpr std::string_view kPapersModel = "HuggingFaceTB/SmolLM2-135M-Instruct";

const std::vector<Method>& methods() {
  static const std::vector<Method> all{
      {"turnout", "small", {"c", "spelling", "courtesies"}, make_turnout_fitter, false},
      {"latentgate", kPapersModel, {"layer", "k", "c"}, make_latentgate_fitter},
      {"vecstat-kl",
       kPapersModel,
       {"normalised", "tau"},
       [](const FitContext& context) { return make_statistics_fitter("vecstat-kl", context); }},
      {"vecstat-cos",
       kPapersModel,
       {"normalised", "tau"},
       [](const FitContext& context) { return make_statistics_fitter("vecstat-cos", context); }},
      {"normstat", kPapersModel, {"normalised", "tau"}, [](const FitContext& context) {
         return make_statistics_fitter("normstat", context);
       }}};
  return all;
}

std::string listed(const std::vector<std::string_view>& names) {
  std::string list;
  for (const std::string_view name : names) list += fmt::format("{}{}", list.empty() ? "" : ", ", name);
  return list;
}

}  // namespace

const Method& find_method(std::string_view name, const Settings& settings) {
  std::vector<std::string_view> names;
  for (const Method& method : methods()) {
    names.push_back(method.name);
    if (method.name != name) continue;
    for (const auto& [key, value] : settings) {
      if (std::find(method.settings.begin(), method.settings.end(), key) == method.settings.end()) {
        fail<UsageError>("the method {} has no setting '{}'; it has: {}", name, excerpt(key),
                         listed(method.settings));
      }
    }
    return method;
  }
  fail<UsageError>("unknown method '{}'; choose one of: {}", excerpt(name), listed(names));
}

std::shared_ptr<const Head> load_head(const SavedHead& saved) {
  if (saved.taps.empty()) fail("a head has no taps");
  if (saved.kind == "turnout-probe" || saved.kind == "turnout-vote")
    return std::make_shared<TurnoutHead>(saved);
  if (saved.kind == "latentgate") return load_latentgate(saved);
  if (saved.kind == "vecstat-kl" || saved.kind == "vecstat-cos" || saved.kind == "normstat")
    return load_statistics(saved);
  fail("it has a head of the unknown kind '{}', perhaps from a later release", excerpt(saved.kind));
}

}  // namespace turnout

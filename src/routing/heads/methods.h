// The list of methods. A new one is a file of its own and a row in methods.cpp.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "routing/heads/fitter.h"

namespace turnout::routing {

struct Method {
  std::string_view name;
  std::string_view default_model;          // empty if it is chosen from the examples
  std::vector<std::string_view> settings;  // a paper's method also has "prompt" and "sink"
  std::unique_ptr<Fitter> (*make_fitter)(const FitContext&);
  // A paper's method reads and learns exactly the examples' text. Ours tidies it, reads both ends of a long
  // one, and also learns from the routes' names.
  bool from_paper = true;
  int max_tokens = 256;
};

// An empty name means the default method. Throws a UsageError for an unknown method or setting.
const Method& find_method(std::string_view name, const Settings& settings);

std::vector<std::string_view> settings_of(const Method& method);

std::shared_ptr<const Head> load_head(const SavedHead& saved);

// What the rows of that list call. Each method defines its own.
std::unique_ptr<Fitter> make_turnout_fitter(const FitContext& context);
std::unique_ptr<Fitter> make_cosine_fitter(bool centroids, const FitContext& context);
std::shared_ptr<const Head> load_cosine(const SavedHead& saved);
std::unique_ptr<Fitter> make_latentgate_fitter(const FitContext& context);
std::shared_ptr<const Head> load_latentgate(const SavedHead& saved);
std::unique_ptr<Fitter> make_mlp_fitter(Pooling pooling, const FitContext& context);
// `kind` is "normstat", "vecstat-kl" or "vecstat-cos".
std::unique_ptr<Fitter> make_statistics_fitter(std::string_view kind, const FitContext& context);
std::shared_ptr<const Head> load_statistics(const SavedHead& saved);

}  // namespace turnout::routing

#include "cli/contenders.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/fail.h"
#include "base/utf8.h"
#include "cli/flags.h"

namespace turnout::cli {
namespace {

constexpr std::size_t kMaxContenders = 1000;
constexpr std::array<std::string_view, 8> kCommonKeys{"method",    "model",       "layers", "max-tokens",
                                                      "precision", "calibration", "routes", "examples"};

bool applies(const std::string& key, const ContenderKeys& choices) {
  const bool is_llm = choices.at("method") == kLlmMethod;
  if (key == "llm-model") return is_llm;
  if (std::ranges::find(kCommonKeys, key) != kCommonKeys.end())
    return !is_llm || key == "method" || key == "routes" || key == "examples";
  const std::vector<std::string> settings = method_settings(choices.at("method"));
  return std::ranges::find(settings, key) != settings.end();
}

void choose(const std::string& key, const std::string& value, Contender& contender) {
  TrainOptions& training = contender.training;
  if (key == "method") {
    training.method = value;
  } else if (key == "model" || key == "llm-model") {
    training.model = value;
  } else if (key == "layers") {
    training.layers = Flags::whole_number(key, value, 0);
  } else if (key == "max-tokens") {
    training.max_tokens = Flags::whole_number(key, value, 1);
  } else if (key == "precision") {
    training.precision = Flags::is_second(key, value, "int8|f32") ? Precision::kF32 : Precision::kInt8;
  } else if (key == "calibration") {
    training.calibrate = !Flags::is_second(key, value, "fitted|none");
  } else if (key == "routes") {
    contender.routes = Flags::whole_number(key, value, 2);
  } else if (key == "examples") {
    contender.examples = Flags::whole_number(key, value, 1);
  } else {
    training.settings[key] = value;
  }
}

std::vector<ContenderKeys> crossed(const ContenderFlags& entries) {
  std::vector<ContenderKeys> all{entries.fixed};
  std::set<std::string> swept;
  for (const auto& [key, values] : entries.sweeps) {
    if (entries.fixed.contains(key) || !swept.insert(key).second)
      fail<UsageError>("'{}' is given twice; put all its values in one list", excerpt(key));
    if (all.size() * values.size() > kMaxContenders)
      fail<UsageError>("the sweeps make over {} contenders; sweep fewer values", kMaxContenders);
    std::vector<ContenderKeys> wider;
    for (const ContenderKeys& choices : all) {
      for (const std::string& value : values) wider.emplace_back(choices)[key] = value;
    }
    all = std::move(wider);
  }
  return all;
}

std::vector<ContenderKeys> distinct_choices(const ContenderFlags& entries) {
  std::vector<ContenderKeys> all;
  std::set<std::string> unused;
  std::set<std::string> used;
  const auto add = [&](ContenderKeys choices, const ContenderKeys& own) {
    for (const auto& [key, value] : own) choices[key] = value;
    choices.try_emplace("method", "turnout");
    for (const auto& [key, value] : ContenderKeys(choices)) {
      const bool stays = own.contains(key) || applies(key, choices);
      (stays ? used : unused).insert(key);
      if (!stays) choices.erase(key);
    }
    if (std::ranges::find(all, choices) == all.end()) all.push_back(std::move(choices));
  };
  if (!entries.sweeps.empty()) {
    for (const ContenderKeys& choices : crossed(entries)) add(choices, {});
  }
  for (const ContenderKeys& extra : entries.extras) add(entries.fixed, extra);
  for (const std::string& key : unused) {
    if (!used.contains(key))
      fail<UsageError>("none of these methods has the setting '{}'; see `turnout train --help`",
                       excerpt(key));
  }
  return all;
}

}  // namespace

std::vector<Contender> contenders_of(const ContenderFlags& entries) {
  const std::vector<ContenderKeys> all = distinct_choices(entries);
  std::vector<Contender> contenders;
  for (const ContenderKeys& choices : all) {
    Contender& contender = contenders.emplace_back();
    for (const auto& choice : choices) {
      const auto& [key, value] = choice;
      choose(key, value, contender);
      const auto differs = [&](const ContenderKeys& other) {
        const auto theirs = other.find(choice.first);
        return theirs == other.end() ? applies(choice.first, other) : theirs->second != choice.second;
      };
      if (key == "method" || std::ranges::any_of(all, differs)) contender.labels.insert(choice);
    }
  }
  return contenders;
}

}  // namespace turnout::cli

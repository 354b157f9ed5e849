// Formatted directly rather than through a JSON tree: a decision must cost microseconds, and floats keep
// their shortest form.
#include <fmt/core.h>

#include <iterator>

#include "base/utf8.h"
#include "turnout/decision.h"
#include "turnout/evaluation.h"

namespace turnout {
namespace {

std::string json_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : repair_utf8(text)) {
    if (static_cast<unsigned char>(c) < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out + '"';
}

template <typename Items, typename Format>
std::string json_list(const Items& items, const Format& format) {
  std::string out;
  for (const auto& item : items) out += (out.empty() ? "" : ",") + format(item);
  return "[" + out + "]";
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  if (verdict == Verdict::kRouted) return "routed";
  return verdict == Verdict::kAmbiguous ? "ambiguous" : "out_of_scope";
}

std::string to_json(const Decision& decision) {
  const std::string candidates = json_list(decision.candidates, [](const Candidate& candidate) {
    return fmt::format(R"({{"route":{},"probability":{}}})", json_string(candidate.route),
                       candidate.probability);
  });
  return fmt::format(R"({{"route":{},"verdict":"{}","confidence":{},"in_scope":{},"candidates":{},)"
                     R"("tokens":{},"truncated":{},"layers":{},"router_version":{}}})",
                     decision.route ? json_string(*decision.route) : "null", to_string(decision.verdict),
                     decision.confidence, decision.in_scope, candidates, decision.tokens, decision.truncated,
                     decision.layers, json_string(decision.router_version));
}

std::string to_json(const Evaluation& evaluation) {
  std::string out;
  const auto field = [&out](std::string_view name, const auto& value) {
    fmt::format_to(std::back_inserter(out), R"({}"{}":{})", out.empty() ? '{' : ',', name, value);
  };
  field("examples", evaluation.examples);
  field("accuracy", evaluation.accuracy);
  field("accuracy_low", evaluation.accuracy_low);
  field("accuracy_high", evaluation.accuracy_high);
  field("balanced_accuracy", evaluation.balanced_accuracy);
  field("macro_f1", evaluation.macro_f1);
  field("top_3", evaluation.top_3);
  field("top_5", evaluation.top_5);
  field("top_10", evaluation.top_10);
  field("confusions", json_list(evaluation.confusions, [](const Confusion& confusion) {
          return fmt::format(R"({{"expected":{},"predicted":{},"count":{}}})",
                             json_string(confusion.expected), json_string(confusion.predicted),
                             confusion.count);
        }));
  field("routed", evaluation.routed);
  field("negatives", evaluation.negatives);
  field("negatives_routed", evaluation.negatives_routed);
  field("truncated", evaluation.truncated);
  field("unknown_routes", json_list(evaluation.unknown_routes, json_string));
  return out + '}';
}

}  // namespace turnout

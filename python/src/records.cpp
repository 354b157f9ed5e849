// The library's results as read-only classes that compare, print and pickle.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <charconv>
#include <span>
#include <type_traits>
#include <utility>

#include "bindings.h"
#include "turnout/decision.h"

namespace turnout::python {
namespace {

// How a field looks in Python.

template <typename Member>
nb::object shown(const Member& value) {
  if constexpr (std::is_enum_v<Member>) {
    return to_str(to_string(value));
  } else {
    return nb::cast(value, nb::rv_policy::copy);
  }
}

nb::object shown(const std::optional<Doubt>& doubt) {
  return doubt ? shown(*doubt) : nb::none();
}

// 0.97, as in the JSON, and not 0.9700000286102295.
nb::object shown(const float& value) {
  std::array<char, 32> digits{};
  double shortest = value;
  std::from_chars(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr,
                  shortest);
  return nb::float_(shortest);
}

nb::object shown(const std::optional<float>& value) {
  return value ? shown(*value) : nb::none();
}

nb::object shown(const Precision& precision) {
  return nb::str(precision == Precision::kInt8 ? "int8" : "f32");
}

nb::object text_or_none(const std::string& text) {
  if (text.empty()) return nb::none();
  return to_str(text);
}

nb::object parsed(const std::string& json) {
  if (json.empty()) return nb::none();
  return nb::module_::import_("json").attr("loads")(to_str(json));
}

// How it is pickled.

template <typename Member>
nb::object stored(const Member& value) {
  if constexpr (std::is_enum_v<Member>) {
    return nb::int_(static_cast<int>(value));
  } else {
    return nb::cast(value, nb::rv_policy::copy);
  }
}

nb::object stored(const std::optional<Doubt>& doubt) {
  return doubt ? stored(*doubt) : nb::none();
}

template <typename Member>
void restore(nb::handle state, Member& value) {
  if constexpr (std::is_enum_v<Member>) {
    value = static_cast<Member>(nb::cast<int>(state));
  } else {
    value = nb::cast<Member>(state);
  }
}

void restore(nb::handle state, std::optional<Doubt>& doubt) {
  if (!state.is_none()) restore(state, doubt.emplace());
}

template <typename Record, typename Member>
struct Field {
  const char* name;
  Member Record::* member;
  nb::object (*show)(const Member&);
};

template <typename Record, typename Member>
Field<Record, Member> field(const char* name, Member Record::* member,
                            std::type_identity_t<nb::object (*)(const Member&)> show = nullptr) {
  return {name, member, show != nullptr ? show : +[](const Member& value) { return shown(value); }};
}

// Those of the fields that have a value, and the very first in any case.
nb::str represent(nb::handle record, std::span<const char* const> names) {
  nb::list parts;
  for (const char* name : names) {
    const nb::object value = nb::getattr(record, name);
    if (name == names.front() || !value.is_none()) parts.append(nb::str("{}={!r}").format(name, value));
  }
  return nb::str("{}({})").format(record.type().attr("__name__"), nb::str(", ").attr("join")(parts));
}

nb::object equal(nb::handle record, nb::handle other) {
  if (!record.type().is(other.type())) return nb::not_implemented();
  return nb::bool_(record.attr("__getstate__")().equal(other.attr("__getstate__")()));
}

template <typename Record, std::size_t kPrinted = 0, typename... Fields>
nb::class_<Record> bind_record(nb::module_& module, const char* name, const char* doc,
                               const Fields&... fields) {
  nb::class_<Record> type(module, name, doc, nb::is_final());
  (type.def_prop_ro(fields.name, [member = fields.member,
                                  show = fields.show](const Record& record) { return show(record.*member); }),
   ...);
  type.def("__repr__", [names = std::array{fields.name...}](nb::handle record) {
    return represent(record, std::span(names).first(kPrinted > 0 ? kPrinted : names.size()));
  });
  type.def("__eq__", &equal, nb::arg().none());
  type.attr("__hash__") = nb::none();
  // By name, so that a pickle outlives the adding of a field.
  type.def("__getstate__", [fields...](const Record& record) {
    nb::dict state;
    ((state[fields.name] = stored(record.*fields.member)), ...);
    return state;
  });
  type.def("__setstate__", [fields...](Record* place, const nb::dict& state) {
    Record record{};
    ((state.contains(fields.name) ? restore(nb::object(state[fields.name]), record.*fields.member) : void()),
     ...);
    new (place) Record(std::move(record));
  });
  return type;
}

void bind_parts_of_decisions(nb::module_& module) {
  bind_record<Candidate>(module, "Candidate", "A route and its probability.",
                         field("route", &Candidate::route), field("probability", &Candidate::probability),
                         field("quality", &Candidate::quality), field("cost", &Candidate::cost));
  bind_record<Neighbour>(module, "Neighbour", "One of the router's examples, near the request.",
                         field("example", &Neighbour::example), field("text", &Neighbour::text),
                         field("route", &Neighbour::route), field("similarity", &Neighbour::similarity));
  bind_record<Explanation>(module, "Explanation", "The nearest examples, and the second best route.",
                           field("nearest", &Explanation::nearest),
                           field("runner_up", &Explanation::runner_up));
  bind_record<Intent>(module, "Intent", "One of the things that a prompt asks for.",
                      field("route", &Intent::route), field("certainty", &Intent::certainty),
                      field("confidence", &Intent::confidence), field("text", &Intent::text));
  bind_record<Judgement>(module, "Judgement", "What the judge made of an ambiguous decision.",
                         field("outcome", &Judgement::outcome),
                         field("error", &Judgement::error, text_or_none));
  bind_record<TokenUsage>(module, "TokenUsage", "What an LLM's endpoint counted.",
                          field("input_tokens", &TokenUsage::input),
                          field("output_tokens", &TokenUsage::output));
}

void bind_decision(nb::module_& module) {
  constexpr std::size_t kPrinted = 15;
  bind_record<Decision, kPrinted>(
      module, "Decision", "Where a request should go. `route` is None unless the verdict is 'routed'.",
      field("route", &Decision::route), field("verdict", &Decision::verdict),
      field("certainty", &Decision::certainty), field("confidence", &Decision::confidence),
      field("in_scope", &Decision::in_scope), field("candidates", &Decision::candidates),
      field("doubt", &Decision::doubt), field("declined", &Decision::declined),
      field("parent", &Decision::parent), field("target", &Decision::target, text_or_none),
      field("metadata", &Decision::metadata, parsed), field("excluded", &Decision::excluded),
      field("intents", &Decision::intents), field("explanation", &Decision::explanation),
      field("judge", &Decision::judge), field("usage", &Decision::usage),
      field("parent_confidence", &Decision::parent_confidence), field("basis", &Decision::basis),
      field("tokens", &Decision::tokens), field("truncated", &Decision::truncated),
      field("layers", &Decision::layers), field("router_version", &Decision::router_version))
      .def(
          "to_json", [](const Decision& decision) { return to_str(to_json(decision)); },
          "The line that `turnout route --json` prints.")
      .def(
          "to_dict", [](const Decision& decision) { return parsed(to_json(decision)); },
          "to_json(), parsed.");
}

void bind_outcomes(nb::module_& module) {
  bind_record<ModelSummary>(module, "ModelSummary", "One model of a router of outcomes.",
                            field("model", &ModelSummary::model), field("outcomes", &ModelSummary::outcomes),
                            field("quality", &ModelSummary::quality), field("cost", &ModelSummary::cost),
                            field("share", &ModelSummary::share));
  bind_record<OutcomeInfo>(module, "OutcomeInfo", "What a router of outcomes expects at its own dial.",
                           field("quality", &OutcomeInfo::quality),
                           field("best_model", &OutcomeInfo::best_model), field("kept", &OutcomeInfo::kept),
                           field("kept_low", &OutcomeInfo::kept_low),
                           field("kept_high", &OutcomeInfo::kept_high), field("saving", &OutcomeInfo::saving),
                           field("models", &OutcomeInfo::models));
}

void bind_info(nb::module_& module) {
  bind_record<RouteDetails>(module, "RouteDetails", "What a router keeps of a route besides its examples.",
                            field("name", &RouteDetails::name),
                            field("parent", &RouteDetails::parent, text_or_none),
                            field("target", &RouteDetails::target, text_or_none),
                            field("metadata", &RouteDetails::metadata, parsed),
                            field("min_confidence", &RouteDetails::min_confidence));
  bind_record<ErrorBudget>(module, "ErrorBudget", "What became of `max_error`.",
                           field("max_error", &ErrorBudget::max_error),
                           field("promised", &ErrorBudget::promised), field("rows", &ErrorBudget::rows),
                           field("negatives", &ErrorBudget::negatives), field("routed", &ErrorBudget::routed),
                           field("on_sample", &ErrorBudget::on_sample));
  bind_record<RoutingCounts>(
      module, "RoutingCounts", "What became of some labelled rows at the router's own thresholds.",
      field("examples", &RoutingCounts::examples), field("routed_right", &RoutingCounts::routed_right),
      field("routed_wrong", &RoutingCounts::routed_wrong), field("negatives", &RoutingCounts::negatives),
      field("negatives_routed", &RoutingCounts::negatives_routed));
  constexpr std::size_t kPrinted = 10;
  bind_record<RouterInfo, kPrinted>(
      module, "RouterInfo", "What a router is, and how it did in training.",
      field("version", &RouterInfo::version), field("method", &RouterInfo::method),
      field("model", &RouterInfo::model), field("layers", &RouterInfo::layers),
      field("examples", &RouterInfo::examples), field("negatives", &RouterInfo::negatives),
      field("held_out", &RouterInfo::held_out), field("held_out_accuracy", &RouterInfo::held_out_accuracy),
      field("budget", &RouterInfo::budget), field("advice", &RouterInfo::advice),
      field("routes", &RouterInfo::routes), field("details", &RouterInfo::details),
      field("settings", &RouterInfo::settings), field("precision", &RouterInfo::precision),
      field("max_tokens", &RouterInfo::max_tokens), field("truncated", &RouterInfo::truncated),
      field("held_out_early", &RouterInfo::held_out_early), field("validated", &RouterInfo::validated),
      field("validation_accuracy", &RouterInfo::validation_accuracy), field("bundled", &RouterInfo::bundled),
      field("corrections", &RouterInfo::corrections), field("unfitted", &RouterInfo::unfitted),
      field("held_out_routing", &RouterInfo::held_out_routing),
      field("near_miss_routing", &RouterInfo::near_miss_routing),
      field("validation_routing", &RouterInfo::validation_routing), field("outcomes", &RouterInfo::outcomes),
      field("model_choice", &RouterInfo::model_choice), field("traffic", &RouterInfo::traffic),
      field("sample_routing", &RouterInfo::sample_routing),
      field("sample_model_labelled", &RouterInfo::sample_model_labelled));
}

}  // namespace

void bind_records(nb::module_& module) {
  bind_parts_of_decisions(module);
  bind_decision(module);
  bind_outcomes(module);
  bind_info(module);
}

}  // namespace turnout::python

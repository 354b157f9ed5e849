#include "serving/store/encoding.h"

#include <cmath>

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "serving/store/store.h"

namespace turnout::serving {
namespace {

// What has its default value is left out, here and when reading.
template <typename T>
void put(Json& object, const char* name, const T& value) {
  if (value != T()) object[name] = value;
}

template <typename T>
void put(Json& object, const char* name, const std::optional<T>& value) {
  if (value) object[name] = *value;
}

template <typename T>
void take(const Json& object, const char* name, T& value) {
  if (const auto found = object.find(name); found != object.end()) found->get_to(value);
}

template <typename T>
void take(const Json& object, const char* name, std::optional<T>& value) {
  if (const auto found = object.find(name); found != object.end()) value = found->get<T>();
}

Json json_of(const Request& request) {
  Json messages = Json::array();
  for (const Message& message : request.messages)
    messages.push_back(Json::array({message.role, repair_utf8(message.content)}));
  Json object = Json::object();
  object["messages"] = std::move(messages);
  put(object, "current_route", request.current_route);
  return object;
}

Request request_in(const Json& object) {
  Request request;
  const Json& messages = object.at("messages");
  request.messages.reserve(messages.size());
  for (const Json& message : messages)
    request.messages.push_back({message.at(0).get<std::string>(), message.at(1).get<std::string>()});
  take(object, "current_route", request.current_route);
  return request;
}

// Calls `field` with each plain field of a change and its name.
template <typename AnyChange, typename Field>
void for_plain_fields(AnyChange& change, const Field& field) {
  field("route", change.route);
  field("decision", change.decision);
  field("name", change.details.name);
  field("description", change.details.description);
  field("min_confidence", change.details.min_confidence);
  field("tools", change.details.tools);
  field("parent", change.details.parent);
  field("target", change.details.target);
  field("metadata", change.details.metadata);
  field("entries", change.entries);
  field("version", change.version);
  field("erased", change.erased);
  field("overruled", change.overruled);
  field("route_existed", change.route_existed);
  field("was_wrong", change.was_wrong);
  field("renamed", change.renamed);
}

template <typename AnyServed, typename Field>
void for_served_fields(AnyServed& served, const Field& field) {
  field("route", served.route);
  field("time", served.time);
  field("version", served.version);
  field("fit", served.fit);
}

template <typename AnyRelayed, typename Field>
void for_relayed_fields(AnyRelayed& relayed, const Field& field) {
  field("upstream", relayed.upstream);
  field("model", relayed.model);
  field("reason", relayed.reason);
  field("shadow", relayed.shadow);
  field("probability", relayed.probability);
}

template <typename AnyAnswer, typename Field>
void for_answer_fields(AnyAnswer& answer, const Field& field) {
  field("model", answer.model);
  field("cost", answer.cost);
  field("estimated", answer.is_estimated);
}

template <typename AnyOutcome, typename Field>
void for_outcome_fields(AnyOutcome& outcome, const Field& field) {
  field("model", outcome.model);
  field("score", outcome.score);
  field("cost", outcome.cost);
  field("probability", outcome.probability);
}

template <typename AnyMatch, typename Field>
void for_match_fields(AnyMatch& match, const Field& field) {
  field("restriction", match.restriction);
  field("cause", match.cause);
  field("detail", match.detail);
  field("part", match.part);
  field("begin", match.begin);
  field("end", match.end);
  field("score", match.score);
  field("fingerprint", match.fingerprint);
}

StoredChange::Kind kind_named(const std::string& name) {
  for (int kind = 0; kind <= static_cast<int>(StoredChange::Kind::kOutcome); ++kind) {
    if (name_of(static_cast<StoredChange::Kind>(kind)) == name) return static_cast<StoredChange::Kind>(kind);
  }
  fail<StoreError>("the store has a change of the unknown kind '{}'; upgrade turnout", excerpt(name));
}

template <typename Read>
auto decode(std::string_view text, const Read& read) {
  try {
    return read(Json::parse(text));
  } catch (const Json::exception&) {
    fail<StoreError>("the store has a damaged record; restore it from a copy");
  }
}

}  // namespace

std::string encode(const StoredChange& change) {
  Json object = Json::object();
  object["kind"] = name_of(change.kind);
  for_plain_fields(change, [&](const char* name, const auto& value) { put(object, name, value); });
  if (change.request) object["request"] = json_of(*change.request);
  for (const Request& example : change.examples) object["examples"].push_back(json_of(example));
  for (const Example& example : change.validation)
    put(object["validation"].emplace_back(json_of(example.request)), "route", example.route);
  for (const TextDigest& digest : change.digests)
    object["traces"].push_back(Json::array({digest.bytes, digest.rolling_hash, digest.hash}));
  if (change.served) {
    Json& served = object["served"] = Json::object();
    for_served_fields(*change.served, [&](const char* name, const auto& value) { put(served, name, value); });
  }
  if (change.outcome) {
    Json& outcome = object["outcome"] = Json::object();
    for_outcome_fields(*change.outcome,
                       [&](const char* name, const auto& value) { put(outcome, name, value); });
  }
  return dump_json(object);
}

std::string encode(const Request& request) {
  return dump_json(json_of(request));
}

std::string encode(const std::vector<Candidate>& candidates) {
  const auto finite = [](float number) { return std::isfinite(number) ? number : 0.F; };
  Json list = Json::array();
  for (const auto& [route, probability, quality, cost] : candidates) {
    Json& item = list.emplace_back(Json::array({route, finite(probability)}));
    if (quality) item.push_back(finite(*quality));
    if (quality && cost) item.push_back(finite(*cost));
  }
  return dump_json(list);
}

std::string encode(const Answer& answer) {
  Json object = Json::object();
  for_answer_fields(answer, [&](const char* name, const auto& value) { put(object, name, value); });
  return dump_json(object);
}

std::string encode(const Relayed& relayed) {
  Json object = Json::object();
  for_relayed_fields(relayed, [&](const char* name, const auto& value) { put(object, name, value); });
  for (RestrictionMatch match : relayed.matches) {
    if (!std::isfinite(match.score)) match.score = 0;
    Json& item = object["matches"].emplace_back(Json::object());
    for_match_fields(match, [&](const char* name, const auto& value) { put(item, name, value); });
  }
  return dump_json(object);
}

StoredChange decode_change(std::string_view text) {
  return decode(text, [](const Json& object) {
    StoredChange change{kind_named(object.at("kind").get<std::string>())};
    for_plain_fields(change, [&](const char* name, auto& value) { take(object, name, value); });
    if (object.contains("request")) change.request = request_in(object["request"]);
    for (const Json& example : object.value("examples", Json::array()))
      change.examples.push_back(request_in(example));
    for (const Json& example : object.value("validation", Json::array())) {
      change.validation.push_back({request_in(example), {}});
      take(example, "route", change.validation.back().route);
    }
    for (const Json& digest : object.value("traces", Json::array())) {
      change.digests.push_back({digest.at(0).get<std::uint64_t>(), digest.at(1).get<std::uint16_t>(),
                                digest.at(2).get<std::uint64_t>()});
    }
    if (object.contains("served")) {
      for_served_fields(change.served.emplace(),
                        [&](const char* name, auto& value) { take(object["served"], name, value); });
    }
    if (object.contains("outcome")) {
      for_outcome_fields(change.outcome.emplace(),
                         [&](const char* name, auto& value) { take(object["outcome"], name, value); });
    }
    return change;
  });
}

Request decode_request(std::string_view text) {
  return decode(text, request_in);
}

std::vector<Candidate> decode_candidates(std::string_view text) {
  return decode(text, [](const Json& list) {
    std::vector<Candidate> candidates;
    candidates.reserve(list.size());
    for (const Json& item : list) {
      candidates.push_back({item.at(0).get<std::string>(), item.at(1).get<float>()});
      if (item.size() > 2) candidates.back().quality = item[2].get<float>();
      if (item.size() > 3) candidates.back().cost = item[3].get<float>();
    }
    return candidates;
  });
}

Answer decode_answer(std::string_view text) {
  return decode(text, [](const Json& object) {
    Answer answer;
    for_answer_fields(answer, [&](const char* name, auto& value) { take(object, name, value); });
    return answer;
  });
}

Relayed decode_relayed(std::string_view text) {
  return decode(text, [](const Json& object) {
    Relayed relayed;
    for_relayed_fields(relayed, [&](const char* name, auto& value) { take(object, name, value); });
    for (const Json& item : object.value("matches", Json::array())) {
      for_match_fields(relayed.matches.emplace_back(),
                       [&](const char* name, auto& value) { take(item, name, value); });
    }
    return relayed;
  });
}

}  // namespace turnout::serving

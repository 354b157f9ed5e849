// A request's JSON object. Whatever is wrong with it is a Refusal that names the field.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "serving/http/message.h"
#include "turnout/request.h"

namespace turnout::serving::api {

using Names = std::initializer_list<std::string_view>;

// Holds the memory that a Body of the request takes, which for small values is many times their text. Throws
// a Refusal if the request's Reservation cannot grow so far.
class ParseReservation {
 public:
  explicit ParseReservation(const http::Request& request);
  ~ParseReservation() { memory_.shrink_by(bytes_); }
  ParseReservation(const ParseReservation&) = delete;
  ParseReservation& operator=(const ParseReservation&) = delete;

 private:
  http::Reservation& memory_;
  std::size_t bytes_;
};

// A field that is null counts as absent. Texts are moved out, so each can be read once.
class Body {
 public:
  // An empty body is an empty object.
  explicit Body(std::string_view json);
  ~Body();

  // Refuses any field but these and "router".
  void allow_only(Names names) const;
  // Returns the one of these fields that is present. Refuses several, and none unless `may_lack`.
  std::string_view one_of(Names names, bool may_lack = false) const;
  bool is_null(std::string_view name) const;  // false for an absent field
  bool is_string(std::string_view name) const;

  std::optional<std::string> string(std::string_view name);
  std::string required_string(std::string_view name);
  // Returns an empty list if the field is absent.
  std::vector<std::string> strings(std::string_view name, std::size_t max, bool may_be_empty = false);
  bool flag(std::string_view name, bool otherwise) const;
  std::optional<std::int64_t> integer(std::string_view name, std::int64_t min, std::int64_t max) const;
  std::optional<double> number(std::string_view name, double min, double max) const;
  std::string object(std::string_view name) const;  // as compact JSON; empty if absent

  // "messages", as in OpenAI's chat API. Parts without text are left out.
  Request messages();

  // "routes", the request's own. `request` is the one that this was parsed from.
  std::optional<std::vector<RequestRoute>> routes(const http::Request& request);

  // TEI's "inputs". A pair becomes one text of two lines.
  struct Inputs {
    std::vector<Request> requests;
    bool is_batch = false;
  };
  Inputs inputs(std::size_t max);

 private:
  nlohmann::json* find(std::string_view name) const;

  std::unique_ptr<nlohmann::json> json_;
};

}  // namespace turnout::serving::api

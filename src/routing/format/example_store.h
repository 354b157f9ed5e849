#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/tensor.h"
#include "routing/heads/fitter.h"
#include "routing/text/conversation.h"
#include "turnout/router.h"

namespace turnout::routing {

enum class Origin : std::uint8_t { kExample, kDescription, kName, kRemoved };

// How a row came to a router.
struct History {
  bool learned = false;     // it came from learn(), not from training
  bool correction = false;  // it was learned because the router had it wrong
  bool unfitted = false;    // it was learned or removed after the last fit
  std::int64_t time = 0;    // when it was given, in seconds since 1970; 0 if unknown
  Draw draw = Draw::kNone;
  bool is_model_labelled = false;
};

// What a router was fitted on and has learned, as the tensors of docs/architecture.md, in the order in which
// its heads saw them. A removed row is blanked but keeps its place, since heads refer to rows by number.
class ExampleStore {
 public:
  struct NewRow {
    const Request* request;
    std::size_t route;  // kNoRoute for a negative
    Origin origin;
    History history{};
    bool is_opaque = false;  // as in text/legibility.h
  };
  struct Identity {
    std::int64_t id;
    History history;
  };

  ExampleStore() = default;
  ExampleStore(std::span<const NewRow> rows, std::span<const std::size_t> ids);
  // Throws if the tensors disagree with one another.
  ExampleStore(TensorMap tensors, std::size_t routes);

  TensorMap tensors(bool with_texts) const;
  // Returns a changed copy. The added rows get ids from free_id() on.
  ExampleStore updated(const HeadUpdate& update, std::span<const NewRow> added) const;
  // Returns a copy in which each example's id, read as an index into `identities`, is replaced by that entry.
  // Names and descriptions get ids from `free_id` on.
  ExampleStore identified(std::span<const Identity> identities, std::int64_t free_id) const;
  // Returns a copy in which the rows that pass a test of their number and text are marked as opaque. Only if
  // has_texts().
  ExampleStore with_opaque(const std::function<bool(std::size_t, std::string_view)>& test) const;

  Neighbour neighbour(const NearRow& near, const std::vector<std::string>& routes) const;
  // How many of these have the text of a stored example.
  std::size_t count_of(std::span<const Example> examples) const;
  // The rows that have one of those hashes, ascending.
  std::vector<std::size_t> rows_hashed(std::vector<std::int64_t> hashes) const;

  std::size_t size() const { return tensors_.empty() ? 0 : tensors_.at("id").elements(); }
  bool has_texts() const { return tensors_.contains("text.strings"); }
  Request request(std::size_t row) const;    // only if has_texts()
  std::size_t route(std::size_t row) const;  // kNoRoute for a negative or a removed row
  Origin origin(std::size_t row) const;
  std::int64_t hash(std::size_t row) const;
  Identity identity(std::size_t row) const;
  bool has_earlier_turns(std::size_t row) const;
  bool is_opaque(std::size_t row) const;
  std::int64_t free_id() const;

  // Whole columns, which are far quicker to go through.
  std::vector<std::int32_t> routes() const;  // -1 for none
  std::vector<Origin> origins() const;
  std::vector<std::int64_t> hashes() const;
  std::vector<Identity> identities() const;

 private:
  struct SharedColumns;
  class Extension;

  std::optional<ExampleStore> extended(std::span<const NewRow> added) const;

  TensorMap tensors_;
  std::shared_ptr<SharedColumns> shared_;  // holds the tensors' data if more rows can be added in place
};

// Sets info.corrections and info.unfitted.
void count_changes(const ExampleStore& examples, RouterInfo& info);

// Identifies a request: the same_text_hash() of its turns, without system messages.
std::int64_t hash_of(const Request& request);
std::int64_t hash_of(const Conversation& conversation);

}  // namespace turnout::routing

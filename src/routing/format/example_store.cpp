#include "routing/format/example_store.h"

#include <algorithm>
#include <bitset>
#include <cstring>
#include <mutex>
#include <unordered_set>
#include <utility>

#include "base/fail.h"
#include "base/same_text.h"
#include "routing/linalg/matrix.h"
#include "routing/text/conversation.h"
#include "routing/text/recipe.h"

namespace turnout::routing {
namespace {

template <typename T>
T element(const TensorMap& tensors, std::string_view name, std::size_t index) {
  T value{};
  std::memcpy(&value, tensors.find(name)->second.bytes.data() + index * sizeof value, sizeof value);
  return value;
}

template <typename T>
std::vector<T> column(const TensorMap& tensors, std::string_view name) {
  const auto found = tensors.find(name);
  return found == tensors.end() ? std::vector<T>() : copy_tensor<T>(tensors, name, found->second.shape);
}

// The bits of the column "flags".
constexpr std::uint8_t kLearned = 1;
constexpr std::uint8_t kCorrection = 2;
constexpr std::uint8_t kUnfitted = 4;
constexpr std::uint8_t kEarlierTurns = 8;
constexpr std::uint8_t kOpaque = 16;
constexpr std::uint8_t kDrawnByChoice = 32;
constexpr std::uint8_t kDrawnAtRandom = 64;
constexpr std::uint8_t kModelLabelled = 128;

std::uint8_t flags_of(const History& history) {
  return (history.learned ? kLearned : 0) | (history.correction ? kCorrection : 0) |
         (history.unfitted ? kUnfitted : 0) | (history.draw == Draw::kChosen ? kDrawnByChoice : 0) |
         (history.draw == Draw::kRandom ? kDrawnAtRandom : 0) |
         (history.is_model_labelled ? kModelLabelled : 0);
}

ExampleStore::Identity identity_of(std::int64_t id, std::uint8_t flags, std::int64_t time) {
  const auto has = [flags](std::uint8_t flag) { return (flags & flag) != 0; };
  const Draw unless_random = has(kDrawnByChoice) ? Draw::kChosen : Draw::kNone;
  return {id,
          {has(kLearned), has(kCorrection), has(kUnfitted), time,
           has(kDrawnAtRandom) ? Draw::kRandom : unless_random, has(kModelLabelled)}};
}

// Checks that a tensor of end offsets ascends, and returns the last offset.
std::size_t check_ends(const TensorMap& tensors, std::string_view name, const Shape& shape) {
  const auto ends = copy_tensor<std::int64_t>(tensors, name, shape);
  if (ends.empty() || ends[0] < 0 || !std::is_sorted(ends.begin(), ends.end()))
    fail("its examples' texts are out of order");
  return static_cast<std::size_t>(ends.back());
}

struct Columns {
  explicit Columns(const TensorMap& tensors = {})
      : ids(column<std::int64_t>(tensors, "id")),
        routes(column<std::int32_t>(tensors, "route")),
        origins(column<std::uint8_t>(tensors, "origin")),
        hashes(column<std::int64_t>(tensors, "hash")),
        flags(column<std::uint8_t>(tensors, "flags")),
        times(column<std::int64_t>(tensors, "time")),
        message_ends(column<std::int64_t>(tensors, "text.message_ends")),
        string_ends(column<std::int64_t>(tensors, "text.string_ends")),
        strings(column<std::uint8_t>(tensors, "text.strings")) {
    message_ends.resize(ids.size());
  }

  void add(std::int64_t id, const ExampleStore::NewRow& row) {
    ids.push_back(id);
    routes.push_back(static_cast<std::int32_t>(row.route));
    origins.push_back(static_cast<std::uint8_t>(row.origin));
    hashes.push_back(hash_of(*row.request));
    flags.push_back(flags_of(row.history) | (row.is_opaque ? kOpaque : 0) |
                    (Conversation(*row.request, {}).earlier().empty() ? 0 : kEarlierTurns));
    times.push_back(row.history.time);
    for (const Message& message : row.request->messages) {
      for (const std::string* text : {&message.role, &message.content}) {
        strings.insert(strings.end(), text->begin(), text->end());
        string_ends.push_back(std::ssize(strings));
      }
    }
    message_ends.push_back(std::ssize(string_ends) / 2);
  }

  // Blanks the rows, which ascend. Their messages stay, with no role or content.
  void erase(std::span<const std::size_t> rows) {
    // A sample that has lost a row, perhaps for being a mistake, is no longer random.
    if (std::ranges::any_of(rows, [&](std::size_t row) { return (flags[row] & kDrawnAtRandom) != 0; })) {
      for (std::uint8_t& bits : flags) {
        if ((bits & kDrawnAtRandom) != 0) bits ^= kDrawnAtRandom | kDrawnByChoice;
      }
    }
    std::vector<bool> goes(string_ends.size());
    for (const std::size_t row : rows) {
      routes[row] = -1;
      origins[row] = static_cast<std::uint8_t>(Origin::kRemoved);
      hashes[row] = times[row] = 0;
      flags[row] = kUnfitted;
      std::fill(goes.begin() + (row == 0 ? 0 : 2 * message_ends[row - 1]),
                goes.begin() + 2 * message_ends[row], true);
    }
    std::vector<std::uint8_t> kept;
    kept.reserve(strings.size());
    std::int64_t start = 0;
    for (std::size_t i = 0; i < string_ends.size(); ++i) {
      if (!goes[i]) kept.insert(kept.end(), strings.begin() + start, strings.begin() + string_ends[i]);
      start = std::exchange(string_ends[i], std::ssize(kept));
    }
    strings = std::move(kept);
  }

  // Drops the last rows without moving any column in memory.
  void shorten_to(std::size_t rows) {
    const auto shorten = [rows](auto&... columns) { (columns.resize(rows), ...); };
    shorten(ids, routes, origins, hashes, flags, times, message_ends);
    string_ends.resize(std::min<std::size_t>(string_ends.size(), 2 * message_ends.back()));
    strings.resize(string_ends.empty() ? 0 : string_ends.back());
  }

  // The tensors point into these columns, which `owner` keeps alive.
  TensorMap tensors(const std::shared_ptr<const void>& owner) const {
    const auto view = [&]<typename T>(const std::vector<T>& values, Shape shape) {
      const std::string_view bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
      return Tensor{std::string(kDtypeOf<T>), std::move(shape), bytes, owner};
    };
    const Shape each{ids.size()};
    return {{"id", view(ids, each)},
            {"route", view(routes, each)},
            {"origin", view(origins, each)},
            {"hash", view(hashes, each)},
            {"flags", view(flags, each)},
            {"time", view(times, each)},
            {"text.message_ends", view(message_ends, each)},
            {"text.string_ends", view(string_ends, {string_ends.size() / 2, 2})},
            {"text.strings", view(strings, {strings.size()})}};
  }

  TensorMap tensors() && {
    const auto owner = std::make_shared<const Columns>(std::move(*this));
    return owner->tensors(owner);
  }

  // Whether the rows can be added without moving any column in memory.
  bool has_space_for(std::span<const ExampleStore::NewRow> rows) const {
    std::size_t messages = 0;
    std::size_t bytes = 0;
    for (const ExampleStore::NewRow& row : rows) {
      messages += row.request->messages.size();
      for (const Message& message : row.request->messages)
        bytes += message.role.size() + message.content.size();
    }
    const auto fit = [](std::size_t more, const auto&... columns) {
      return ((columns.size() + more <= columns.capacity()) && ...);
    };
    return fit(rows.size(), ids, routes, origins, hashes, flags, times, message_ends) &&
           fit(2 * messages, string_ends) && fit(bytes, strings);
  }

  std::vector<std::int64_t> ids;
  std::vector<std::int32_t> routes;
  std::vector<std::uint8_t> origins;
  std::vector<std::int64_t> hashes;
  std::vector<std::uint8_t> flags;
  std::vector<std::int64_t> times;
  std::vector<std::int64_t> message_ends;
  std::vector<std::int64_t> string_ends;
  std::vector<std::uint8_t> strings;
};

}  // namespace

std::int64_t hash_of(const Request& request) {
  return hash_of(Conversation(request, {}));
}

std::int64_t hash_of(const Conversation& conversation) {
  std::int64_t hash = same_text_hash(conversation.last());
  for (const Turn& turn : conversation.earlier()) hash = same_text_hash(turn.text, hash);
  return hash;
}

void count_changes(const ExampleStore& examples, RouterInfo& info) {
  const std::vector<std::uint8_t> flags = column<std::uint8_t>(examples.tensors(false), "flags");
  const std::vector<Origin> origins = examples.origins();
  info.corrections = info.unfitted = 0;
  for (std::size_t row = 0; row < flags.size(); ++row) {
    if (origins[row] == Origin::kExample && (flags[row] & kLearned) != 0) ++info.corrections;
    if ((flags[row] & kUnfitted) != 0) ++info.unfitted;
  }
}

ExampleStore::ExampleStore(std::span<const NewRow> rows, std::span<const std::size_t> ids) {
  Columns columns;
  for (std::size_t i = 0; i < rows.size(); ++i) columns.add(static_cast<std::int64_t>(ids[i]), rows[i]);
  tensors_ = std::move(columns).tensors();
}

// A version sees only its own rows, so the latest can add to them in place, and a lesson copies nothing.
struct ExampleStore::SharedColumns {
  explicit SharedColumns(const TensorMap& tensors) : columns(tensors) {}

  std::mutex mutex;
  Columns columns;
  std::int64_t free_id = 0;
};

// Gives its rows' space back if none has followed them, so that a lesson which was only tried does not make
// the next one copy everything.
class ExampleStore::Extension {
 public:
  Extension(std::shared_ptr<SharedColumns> shared, std::size_t first, std::size_t count)
      : shared_(std::move(shared)), first_(first), count_(count) {}
  Extension(const Extension&) = delete;
  Extension& operator=(const Extension&) = delete;
  ~Extension() {
    const std::scoped_lock lock(shared_->mutex);
    if (shared_->columns.ids.size() != first_ + count_) return;
    shared_->columns.shorten_to(first_);
    shared_->free_id -= static_cast<std::int64_t>(count_);
  }

 private:
  std::shared_ptr<SharedColumns> shared_;
  std::size_t first_;
  std::size_t count_;
};

std::optional<ExampleStore> ExampleStore::extended(std::span<const NewRow> added) const {
  if (added.empty()) return *this;
  if (!shared_) return std::nullopt;
  std::shared_ptr<const Extension> extension;  // outlives the lock, which its destructor takes
  const std::scoped_lock lock(shared_->mutex);
  Columns& columns = shared_->columns;
  if (columns.ids.size() != size() || !columns.has_space_for(added)) return std::nullopt;
  for (const NewRow& row : added) columns.add(shared_->free_id++, row);
  extension = std::make_shared<const Extension>(shared_, size(), added.size());
  ExampleStore store;
  store.shared_ = shared_;
  store.tensors_ = columns.tensors(extension);
  return store;
}

ExampleStore ExampleStore::updated(const HeadUpdate& update, std::span<const NewRow> added) const {
  const bool only_adds = update.removed.empty() && update.new_route == indices(update.new_route.size());
  std::optional<ExampleStore> store = only_adds ? extended(added) : std::nullopt;
  if (!store) {
    const auto shared = std::make_shared<SharedColumns>(tensors_);
    Columns& columns = shared->columns;
    if (!update.removed.empty()) columns.erase(update.removed);
    for (std::int32_t& route : columns.routes) {
      if (route >= 0) route = static_cast<std::int32_t>(update.new_route[route]);
    }
    shared->free_id = free_id();
    for (const NewRow& row : added) columns.add(shared->free_id++, row);
    store.emplace().tensors_ = columns.tensors(shared);
    store->shared_ = shared;
  }
  store->tensors_ = store->tensors(has_texts());
  return *std::move(store);
}

ExampleStore ExampleStore::identified(std::span<const Identity> identities, std::int64_t free_id) const {
  Columns columns(tensors_);
  for (std::size_t row = 0; row < size(); ++row) {
    const bool is_example = columns.origins[row] == static_cast<std::uint8_t>(Origin::kExample);
    const Identity identity = is_example
                                  ? identities[columns.ids[row]]
                                  : Identity{free_id++, {.learned = (columns.flags[row] & kLearned) != 0}};
    columns.ids[row] = identity.id;
    columns.flags[row] = (columns.flags[row] & (kEarlierTurns | kOpaque)) | flags_of(identity.history);
    columns.times[row] = identity.history.time;
  }
  ExampleStore store;
  store.tensors_ = std::move(columns).tensors();
  return store;
}

ExampleStore ExampleStore::with_opaque(const std::function<bool(std::size_t, std::string_view)>& test) const {
  std::vector<std::uint8_t> flags = column<std::uint8_t>(tensors_, "flags");
  for (std::size_t row = 0; row < flags.size(); ++row) {
    if (test(row, text_of(request(row)))) flags[row] |= kOpaque;
  }
  ExampleStore store;
  store.tensors_ = tensors_;
  store.tensors_["flags"] = Tensor::of(flags, {flags.size()});
  return store;
}

ExampleStore::ExampleStore(TensorMap tensors, std::size_t routes) : tensors_(std::move(tensors)) {
  const Shape each{tensor_named(tensors_, "id").elements()};
  tensor_named(tensors_, "id", "I64", each);
  tensor_named(tensors_, "hash", "I64", each);
  tensor_named(tensors_, "origin", "U8", each);
  if (!tensors_.contains("flags")) {
    tensors_["flags"] = Tensor::of(std::vector<std::uint8_t>(each[0]), each);
    tensors_["time"] = Tensor::of(std::vector<std::int64_t>(each[0]), each);
  }
  tensor_named(tensors_, "flags", "U8", each);
  tensor_named(tensors_, "time", "I64", each);
  load_labels(tensors_, "route", each[0], routes, Negatives::kAllowed);
  if (!has_texts()) return;
  const std::size_t messages = check_ends(tensors_, "text.message_ends", each);
  tensor_named(tensors_, "text.strings", "U8", {check_ends(tensors_, "text.string_ends", {messages, 2})});
}

TensorMap ExampleStore::tensors(bool with_texts) const {
  TensorMap kept = tensors_;
  if (!with_texts) std::erase_if(kept, [](const auto& entry) { return entry.first.starts_with("text."); });
  return kept;
}

Request ExampleStore::request(std::size_t row) const {
  const auto start = [this](std::string_view ends, std::size_t index) {
    return index == 0 ? 0 : static_cast<std::size_t>(element<std::int64_t>(tensors_, ends, index - 1));
  };
  const auto string = [&](std::size_t index) {
    const std::size_t first = start("text.string_ends", index);
    return std::string(
        tensors_.at("text.strings").bytes.substr(first, start("text.string_ends", index + 1) - first));
  };
  Request stored;
  for (std::size_t i = start("text.message_ends", row); i < start("text.message_ends", row + 1); ++i) {
    stored.messages.push_back({string(2 * i), string(2 * i + 1)});
  }
  return stored;
}

std::size_t ExampleStore::route(std::size_t row) const {
  const auto stored = element<std::int32_t>(tensors_, "route", row);
  return stored < 0 ? kNoRoute : static_cast<std::size_t>(stored);
}

Origin ExampleStore::origin(std::size_t row) const {
  return element<Origin>(tensors_, "origin", row);
}

std::int64_t ExampleStore::hash(std::size_t row) const {
  return element<std::int64_t>(tensors_, "hash", row);
}

ExampleStore::Identity ExampleStore::identity(std::size_t row) const {
  return identity_of(element<std::int64_t>(tensors_, "id", row),
                     element<std::uint8_t>(tensors_, "flags", row),
                     element<std::int64_t>(tensors_, "time", row));
}

bool ExampleStore::has_earlier_turns(std::size_t row) const {
  return row < size() && (element<std::uint8_t>(tensors_, "flags", row) & kEarlierTurns) != 0;
}

bool ExampleStore::is_opaque(std::size_t row) const {
  return row < size() && (element<std::uint8_t>(tensors_, "flags", row) & kOpaque) != 0;
}

std::int64_t ExampleStore::free_id() const {
  std::int64_t highest = -1;
  for (const std::int64_t id : column<std::int64_t>(tensors_, "id")) highest = std::max(highest, id);
  return std::min<std::int64_t>(highest, INT64_MAX / 2) + 1;
}

std::vector<std::int32_t> ExampleStore::routes() const {
  return column<std::int32_t>(tensors_, "route");
}

std::vector<Origin> ExampleStore::origins() const {
  std::vector<Origin> origins(size());
  if (!origins.empty()) std::memcpy(origins.data(), tensors_.at("origin").bytes.data(), origins.size());
  return origins;
}

std::vector<std::int64_t> ExampleStore::hashes() const {
  return column<std::int64_t>(tensors_, "hash");
}

std::vector<ExampleStore::Identity> ExampleStore::identities() const {
  const auto ids = column<std::int64_t>(tensors_, "id");
  const auto flags = column<std::uint8_t>(tensors_, "flags");
  const auto times = column<std::int64_t>(tensors_, "time");
  std::vector<Identity> identities(ids.size());
  for (std::size_t row = 0; row < ids.size(); ++row)
    identities[row] = identity_of(ids[row], flags[row], times[row]);
  return identities;
}

Neighbour ExampleStore::neighbour(const NearRow& near, const std::vector<std::string>& routes) const {
  if (near.row >= size()) fail("the router refers to an example that it lacks; train it again");
  Neighbour found{{}, {}, {}, std::min(near.cosine, 1.F)};
  if (origin(near.row) == Origin::kExample) found.example = element<std::int64_t>(tensors_, "id", near.row);
  if (route(near.row) != kNoRoute) found.route = routes[route(near.row)];
  if (has_texts()) found.text = text_of(request(near.row));
  return found;
}

std::vector<std::size_t> ExampleStore::rows_hashed(std::vector<std::int64_t> hashes) const {
  std::bitset<4096> may_be_wanted;
  const auto bit_of = [&](std::int64_t hash) {
    return static_cast<std::size_t>(hash) % may_be_wanted.size();
  };
  for (const std::int64_t hash : hashes) may_be_wanted.set(bit_of(hash));
  std::ranges::sort(hashes);
  const std::string_view bytes = size() == 0 ? std::string_view() : tensors_.at("hash").bytes;
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < bytes.size() / sizeof(std::int64_t); ++row) {
    std::int64_t hash = 0;
    std::memcpy(&hash, &bytes[row * sizeof hash], sizeof hash);
    if (may_be_wanted[bit_of(hash)] && std::ranges::binary_search(hashes, hash)) rows.push_back(row);
  }
  return rows;
}

std::size_t ExampleStore::count_of(std::span<const Example> examples) const {
  std::unordered_set<std::int64_t> hashes;
  for (std::size_t row = 0; row < size(); ++row) {
    if (origin(row) == Origin::kExample) hashes.insert(hash(row));
  }
  return std::ranges::count_if(examples, [&](const Example& example) {
    return hashes.contains(hash_of(example.request)) ||
           hashes.contains(same_text_hash(text_of(example.request)));
  });
}

}  // namespace turnout::routing

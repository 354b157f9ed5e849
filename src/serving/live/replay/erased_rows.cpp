#include "serving/live/replay/erased_rows.h"

#include <algorithm>

namespace turnout::serving::live {
namespace {

constexpr std::string_view kExamples = "examples.";
constexpr std::uint64_t kAnySize = UINT64_MAX;

// Keeps the examples of a file that arrives in parts.
class ExampleGatherer {
 public:
  void add(std::string_view bytes) {
    if (position_ > 0) return fill(bytes);
    start_ += bytes;
    if (start_.size() < kSafetensorsStartBytes || start_.size() < safetensors_header_end(start_, kAnySize))
      return;
    for (TensorPlace& place : tensor_places(start_, kAnySize)) {
      if (place.name.starts_with(kExamples)) parts_.emplace_back(std::move(place), "");
    }
    fill(start_);
  }

  // The tensors borrow from this object. One that is cut off is left out.
  TensorMap tensors() const {
    TensorMap whole;
    for (const auto& [place, bytes] : parts_) {
      if (bytes.size() == place.end - place.begin)
        whole[place.name.substr(kExamples.size())] = {place.dtype, place.shape, bytes, nullptr};
    }
    return whole;
  }

 private:
  void fill(std::string_view bytes) {
    for (auto& [place, kept] : parts_) {
      const std::uint64_t begin = std::max(place.begin, position_);
      const std::uint64_t end = std::min<std::uint64_t>(place.end, position_ + bytes.size());
      if (begin < end) kept += bytes.substr(begin - position_, end - begin);
    }
    position_ += bytes.size();
  }

  std::string start_;
  std::uint64_t position_ = 0;  // once the header is whole
  std::vector<std::pair<TensorPlace, std::string>> parts_;
};

}  // namespace

std::vector<std::size_t> rows_with(const routing::ExampleStore& examples, const Erasure& erased) {
  std::vector<std::size_t> rows;
  if (erased.empty()) return rows;
  const std::vector<std::int64_t> hashes = examples.hashes();
  const std::vector<routing::Origin> origins = examples.origins();
  for (std::size_t row = 0; row < hashes.size(); ++row) {
    const bool is_example = origins[row] == routing::Origin::kExample;
    if (examples.has_texts() ? (is_example || origins[row] == routing::Origin::kDescription) &&
                                   erased.matches(examples.request(row))
                             : is_example && erased.matches_key(hashes[row]))
      rows.push_back(row);
  }
  return rows;
}

std::optional<std::size_t> count_rows_with(const Feed& file, const Erasure& erased) {
  return unless_damaged([&]() -> std::optional<std::size_t> {
    ExampleGatherer gatherer;
    if (!file([&](std::string_view chunk) { gatherer.add(chunk); })) return std::nullopt;
    return rows_with(routing::ExampleStore(gatherer.tensors(), SIZE_MAX), erased).size();
  });
}

}  // namespace turnout::serving::live

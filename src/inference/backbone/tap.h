#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace turnout::inline base {
class ThreadPool;
}  // namespace turnout::inline base

namespace turnout::inference {

// A layer's hidden state, or the output of one of its projections: after the bias, before RoPE or any
// activation.
enum class Site { kHidden, kQuery, kKey, kValue, kOutput, kGate, kUp, kDown };
inline constexpr std::size_t kSiteCount = 8;
inline constexpr std::array kProjections{Site::kQuery, Site::kKey, Site::kValue, Site::kOutput,
                                         Site::kGate,  Site::kUp,  Site::kDown};

enum class Pooling {
  kMean,
  kFirst,
  kLast,
  kMax,
  kMoments,        // each coordinate's mean, then each one's unbiased variance (0 for a single token)
  kNormMoments,    // the same two numbers for |y| / sqrt(width)
  kNormHistogram,  // the distribution of that, as NormHistogram lays it out; for diagnostics, not for heads
};

// A place in the model, and a way to reduce it over a prompt's tokens.
struct Tap {
  int layer = 0;  // 0 is the embedding output; i is block i, before any final norm
  Site site = Site::kHidden;
  Pooling pooling = Pooling::kMean;
  // For a projection: W z / (|z| rms(W)) in place of its output, as in the NormStat paper's appendix C.4.
  bool normalised = false;

  bool operator==(const Tap&) const = default;
};

// What the rest of turnout needs to know of a model.
struct ModelShape {
  bool decoder = false;
  int layers = 0;
  int max_tokens = 0;
  std::size_t vocabulary = 0;
  std::array<std::size_t, kSiteCount> widths{};  // 0 for a projection that the model lacks

  std::size_t width(Site site) const { return widths[static_cast<std::size_t>(site)]; }
};

// How many floats the taps give for one prompt. Throws if the model lacks one of them.
std::size_t feature_size(const ModelShape& shape, const Tap& tap);
std::size_t feature_size(const ModelShape& shape, std::span<const Tap> taps);

int deepest_layer(std::span<const Tap> taps);

// One prompt's taps, one after another.
struct Features {
  std::span<const float> values;
  std::size_t tokens = 0;                     // how many were pooled
  std::span<const std::int32_t> token_ids{};  // their ids, which a head may only compare
  ThreadPool* pool = nullptr;                 // threads that may be idle, and change no result
};

}  // namespace turnout::inference

#include "inference/backbone/feature_stream.h"

#include <algorithm>

namespace turnout::inference {

void FeatureStream::run(std::span<const Prompt> prompts, const std::vector<Tap>& taps, std::string_view task,
                        const std::function<void(std::size_t, std::span<const Features>)>& use) const {
  // A batch is large enough to keep the threads busy, and small enough in features to stream.
  constexpr std::size_t kBatchTokensPerThread = 2048;
  constexpr std::size_t kBatchBytes = std::size_t{64} << 20;
  const std::size_t size = feature_size(backbone.shape(), taps);
  const std::size_t max_prompts = std::max<std::size_t>(kBatchBytes / (size * sizeof(float)), 1);
  const std::size_t max_tokens = kBatchTokensPerThread * threads;

  for (std::size_t first = 0; first < prompts.size();) {
    if (progress) progress({task, first, prompts.size()});
    std::size_t count = 0;
    for (std::size_t tokens = 0;
         first + count < prompts.size() && count < max_prompts && tokens < max_tokens;) {
      tokens += prompts[first + count++].ids.size();
    }
    const std::vector<float> values = extract_features(backbone, prompts.subspan(first, count), taps);
    std::vector<Features> batch(count);
    for (std::size_t i = 0; i < count; ++i)
      batch[i] = prompts[first + i].features(std::span(values).subspan(i * size, size));
    use(first, batch);
    first += count;
  }
  if (progress && !prompts.empty()) progress({task, prompts.size(), prompts.size()});
}

}  // namespace turnout::inference

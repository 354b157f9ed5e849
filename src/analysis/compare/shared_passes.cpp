#include "analysis/compare/shared_passes.h"

#include <algorithm>

#include "base/fail.h"

namespace turnout::analysis {

SharedPasses::SharedPasses(const inference::Backbone& source, ThreadPool& pool,
                           std::span<const inference::Tap> taps)
    : source_(source), pool_(pool) {
  for (const inference::Tap& tap : taps) {
    if (std::ranges::find(taps_, tap) != taps_.end()) continue;
    taps_.push_back(tap);
    slices_.push_back({size_, inference::feature_size(source.shape(), tap)});
    size_ += slices_.back().size;
  }
}

std::vector<const std::vector<float>*> SharedPasses::features_of(
    std::span<const inference::Prompt> prompts) const {
  const std::scoped_lock lock(mutex_);
  std::vector<const std::vector<float>*> found;
  std::vector<inference::Prompt> unseen;
  std::vector<std::vector<float>*> unfilled;
  for (const inference::Prompt& prompt : prompts) {
    const auto [entry, is_new] = features_.try_emplace({prompt.ids, prompt.pool_begin, prompt.pool_end});
    found.push_back(&entry->second);
    if (!is_new) continue;
    unseen.push_back(prompt);
    unfilled.push_back(&entry->second);
  }
  const std::vector<float> values = inference::extract_features(source_, unseen, taps_);
  for (std::size_t i = 0; i < unseen.size(); ++i)
    unfilled[i]->assign(&values[i * size_], &values[i * size_] + size_);
  asked_ += prompts.size();
  ran_ += unseen.size();
  return found;
}

std::vector<SharedPasses::Slice> SharedPasses::slices_of(std::span<const inference::Tap> taps) const {
  std::vector<Slice> slices;
  for (const inference::Tap& tap : taps) {
    const auto found = std::ranges::find(taps_, tap);
    if (found == taps_.end()) fail("a tap at layer {} is not among the shared ones", tap.layer);
    slices.push_back(slices_[found - taps_.begin()]);
  }
  return slices;
}

void SharedPasses::run(std::span<const inference::Prompt> prompts, inference::TapConsumer& consumer) const {
  std::vector<std::vector<Slice>> stages;
  for (const std::vector<inference::Tap>& taps : consumer.stages()) stages.push_back(slices_of(taps));
  const std::vector<const std::vector<float>*> features = features_of(prompts);
  pool_.for_each(prompts.size(), [&](std::size_t prompt) {
    for (std::size_t stage = 0; stage < stages.size(); ++stage) {
      std::vector<float> values;
      for (const auto [offset, size] : stages[stage]) {
        const auto part = std::span(*features[prompt]).subspan(offset, size);
        values.insert(values.end(), part.begin(), part.end());
      }
      if (consumer.offer(prompt, stage, prompts[prompt].features(values)) ==
          inference::TapConsumer::Reply::kDecided)
        break;
    }
  });
}

}  // namespace turnout::analysis

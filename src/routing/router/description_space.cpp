#include "routing/router/description_space.h"

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

#include "base/hash.h"
#include "base/utf8.h"
#include "inference/backbone/feature_stream.h"
#include "inference/kernels/dispatch.h"
#include "routing/format/route_details.h"
#include "routing/linalg/matrix.h"
#include "routing/text/reference_routes.h"

namespace turnout::routing {
namespace {

float dot_of(std::span<const float> a, std::span<const float> b) {
  return kernels::active().dot(a.data(), b.data(), a.size());
}

// The mean of unit vectors, less the part of it that their small number explains.
std::vector<float> common_part(std::span<const std::vector<float>> vectors) {
  const auto count = static_cast<float>(vectors.size());
  std::vector<float> mean(vectors[0].size());
  for (const std::vector<float>& vector : vectors) {
    for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += vector[i] / count;
  }
  const float squared = std::max(dot_of(mean, mean), 1e-6F);
  const float kept = std::max(1 - (1 - squared) / (count - 1) / squared, 0.F);
  for (float& value : mean) value *= kept;
  return mean;
}

std::vector<float> centred(std::vector<float> vector, std::span<const float> common) {
  set_length(vector, 1);
  std::ranges::transform(vector, common, vector.begin(), std::minus());
  set_length(vector, 1);
  return vector;
}

struct Wording {
  std::string text;
  float weight;
};

// A tool's first line says what it does, and would drown in the lines on its parameters.
std::vector<Wording> wordings_of(const RequestRoute& route) {
  constexpr float kWeightOfName = 0.4F;
  const std::string name = spelled_out(route.name);
  const std::string_view whole = trim(utf8_prefix(route.description, kMaxDescriptionBytes));
  const std::string_view first_line = whole.substr(0, whole.find('\n'));
  std::vector<Wording> wordings{{name, kWeightOfName}};
  if (!whole.empty()) wordings.push_back({name + ": " + std::string(whole), first_line == whole ? 2.F : 1.F});
  if (first_line != whole) wordings.push_back({name + ": " + std::string(first_line), 1});
  return wordings;
}

}  // namespace

DescriptionSpace::DescriptionSpace(std::shared_ptr<const inference::LoadedModel> loaded, InputRecipe recipe,
                                   int layer)
    : loaded_(std::move(loaded)), recipe_(std::move(recipe)), tap_{layer}, secret_(std::random_device()()) {
  recipe_.reads_tail = recipe_.drops_courtesies = false;
  recipe_.spelling = nullptr;
  std::vector<std::string> texts;
  texts.reserve(2 * kReferenceRoutes.size());
  for (const ReferenceRoute& route : kReferenceRoutes) texts.emplace_back(route.description);
  for (const ReferenceRoute& route : kReferenceRoutes) texts.emplace_back(route.request);
  std::vector<std::vector<float>> means = means_of(texts);
  constexpr std::size_t kCount = kReferenceRoutes.size();
  usual_description_ = common_part(std::span(means).first(kCount));
  usual_request_ = common_part(std::span(means).last(kCount));
  for (std::size_t i = 0; i < means.size(); ++i)
    means[i] = centred(std::move(means[i]), i < kCount ? usual_description_ : usual_request_);

  float related = 0;
  for (std::size_t route = 0; route < kCount; ++route) {
    for (std::size_t request = 0; request < kCount; ++request)
      (route == request ? related : unrelated_) += dot_of(means[route], means[kCount + request]);
  }
  unrelated_ /= kCount * (kCount - 1);
  // A model that cannot tell the references apart must not have its noise magnified.
  constexpr float kMinGap = 0.2F;
  related_ = std::max(related / kCount, unrelated_ + kMinGap);
}

std::vector<std::vector<float>> DescriptionSpace::means_of(std::span<const std::string> texts) const {
  std::vector<inference::Prompt> prompts;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    Reading reading = read_text(loaded_->model.tokenizer, recipe_, texts[i]);
    if (reading.empty) continue;
    prompts.push_back(std::move(reading.prompt));
    places.push_back(i);
  }
  std::vector means(texts.size(), std::vector<float>(loaded_->model.shape.width(tap_.site)));
  const inference::FeatureStream stream{*loaded_->backbone, loaded_->pool.threads(), {}};
  stream.run(prompts, {tap_}, "", [&](std::size_t first, std::span<const inference::Features> batch) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      std::ranges::copy(batch[i].values, means[places[first + i]].begin());
      set_length(means[places[first + i]], 1);
    }
  });
  return means;
}

std::vector<DescriptionSpace::Vector> DescriptionSpace::vectors_of(
    std::span<const RequestRoute* const> routes) const {
  const auto key_of = [this](const RequestRoute& route) {
    return fast_hash(utf8_prefix(route.description, kMaxDescriptionBytes), fast_hash(route.name, secret_));
  };
  std::vector<Vector> vectors(routes.size());
  std::vector<std::string> texts;
  std::vector<std::pair<std::size_t, float>> uses;  // by text: its route and its weight
  for (std::size_t i = 0; i < routes.size(); ++i) {
    vectors[i] = cache_.find(key_of(*routes[i])).value_or(nullptr);
    if (vectors[i]) continue;
    for (auto& [text, weight] : wordings_of(*routes[i])) {
      texts.push_back(std::move(text));
      uses.emplace_back(i, weight);
    }
  }
  const std::vector<std::vector<float>> means = means_of(texts);
  for (std::size_t text = 0; text < texts.size();) {
    const std::size_t route = uses[text].first;
    std::vector<float> sum(usual_description_.size());
    for (; text < texts.size() && uses[text].first == route; ++text) {
      for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += uses[text].second * means[text][i];
    }
    vectors[route] = std::make_shared<const std::vector<float>>(centred(std::move(sum), usual_description_));
    cache_.put(key_of(*routes[route]), vectors[route]);
  }
  return vectors;
}

std::vector<float> DescriptionSpace::matches(std::span<const float> request,
                                             std::span<const Vector> routes) const {
  const std::vector<float> query = centred({request.begin(), request.end()}, usual_request_);
  std::vector<float> found(routes.size());
  std::ranges::transform(routes, found.begin(), [&](const Vector& route) {
    return (dot_of(query, *route) - unrelated_) / (related_ - unrelated_);
  });
  return found;
}

}  // namespace turnout::routing

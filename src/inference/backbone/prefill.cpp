#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>

#include "base/fail.h"
#include "inference/backbone/pooling.h"
#include "inference/backbone/prefill_state.h"
#include "inference/kernels/dispatch.h"

namespace turnout::inference {
namespace {

static_assert(static_cast<int>(TapSite::kDown) == static_cast<int>(Site::kDown));
static_assert(static_cast<int>(TapPooling::kNormMoments) == static_cast<int>(Pooling::kNormMoments));

// Far above any model's activations, and low enough that no head overflows.
constexpr float kMaxSquare = 1e18F;
constexpr std::size_t kMaxWidth = std::size_t{1} << 20;

auto place_of(const TapLayout::Slot& slot) {
  return std::tuple(slot.tap.layer, slot.tap.site, slot.tap.normalised);
}

std::string name_of(const TapSpec& tap) {
  constexpr std::array kNames{"hidden state",      "query projection", "key projection", "value projection",
                              "output projection", "gate projection",  "up projection",  "down projection"};
  return fmt::format("layer {}'s {}{}", tap.layer, tap.normalised ? "normalised " : "",
                     kNames.at(static_cast<std::size_t>(tap.site)));
}

void check_tap(const TapSpec& tap) {
  if (static_cast<std::size_t>(tap.site) >= kSiteCount || tap.pooling < TapPooling::kMean ||
      tap.pooling > TapPooling::kNormMoments)
    fail<UsageError>("a tap of layer {} has an unknown site or pooling", tap.layer);
  if (tap.layer < 0 || (tap.site == TapSite::kHidden ? tap.normalised : tap.layer == 0))
    fail<UsageError>("no model has {}; projections start at layer 1, and only they are normalised",
                     name_of(tap));
  if (tap.width == 0 || tap.width > kMaxWidth)
    fail<UsageError>("{}: its width is {}; give one from 1 to {}", name_of(tap), tap.width, kMaxWidth);
}

// How many of a tap's features are variances. They come last.
std::size_t variances_of(const TapSpec& tap) {
  return tap.pooling == TapPooling::kMoments || tap.pooling == TapPooling::kNormMoments ? tap.size() / 2 : 0;
}

void check_pooled(const TapSpec& tap, std::span<const float> values) {
  const std::size_t variances = variances_of(tap);
  const auto is_value = [](float value) { return value * value <= kMaxSquare; };
  const auto is_variance = [](float value) { return value >= 0 && value <= kMaxSquare; };
  if (!std::ranges::all_of(values.first(values.size() - variances), is_value)) {
    fail("{}: a pooled value is NaN, infinite or far too large; run the model in a wider number type",
         name_of(tap));
  }
  if (!std::ranges::all_of(values.last(variances), is_variance)) {
    fail("{}: a variance is negative, NaN, infinite or far too large; take it in two passes, in f32",
         name_of(tap));
  }
}

// Folds the features of `added` more tokens into those of the `held` before them.
void merge(const TapSpec& tap, std::span<const float> chunk, double added, double held, float* out) {
  const std::size_t variances = variances_of(tap);
  for (std::size_t i = 0; i < chunk.size() - variances; ++i) {
    const double gap = static_cast<double>(chunk[i]) - out[i];
    if (tap.pooling == TapPooling::kLast) {
      out[i] = chunk[i];
    } else if (tap.pooling == TapPooling::kMax) {
      out[i] = std::max(out[i], chunk[i]);
    } else if (tap.pooling != TapPooling::kFirst) {
      out[i] = static_cast<float>(out[i] + gap * added / (held + added));
    }
    if (variances == 0) continue;
    const double squares = out[variances + i] * (held - 1) + chunk[variances + i] * (added - 1) +
                           gap * gap * held * added / (held + added);
    out[variances + i] = static_cast<float>(squares / (held + added - 1));
  }
}

// `scales` may be null.
std::vector<float> pool_chunk(const TapSpec& tap, const TokenRows& rows, const float* scales) {
  std::vector<float> features(tap.size());
  const auto pooling = static_cast<Pooling>(tap.pooling);
  if (scales == nullptr) {
    pool_tokens(kernels::active(), pooling, rows, features.data());
  } else {
    pool_scaled_tokens(kernels::active(), pooling, rows, scales, features.data());
  }
  return features;
}

// The moments give the sum of all the rows' squares, which spares check_rows() its pass over them.
bool moments_are_bounded(const TapSpec& tap, std::span<const float> features, std::size_t tokens) {
  if (tap.pooling != TapPooling::kMoments) return false;
  const std::span<const float> variances = features.last(tap.width);
  const float squares = kernels::active().dot(features.data(), features.data(), tap.width) +
                        std::reduce(variances.begin(), variances.end());
  return squares * static_cast<float>(tokens) <= kMaxSquare / 2;
}

void check_rows(const TapSpec& place, const TokenRows& rows, const float* scales, std::size_t first_token) {
  for (std::size_t token = 0; token < rows.tokens; ++token) {
    const float* row = rows.values + token * rows.stride;
    const float scale = scales == nullptr ? 1 : scales[token];
    if (kernels::active().dot(row, row, rows.width) * scale * scale <= kMaxSquare) continue;
    fail(
        "{}: token {} has a value that is NaN, infinite or far too large; run the model in a wider number "
        "type",
        name_of(place), first_token + token);
  }
}

// Adds to those slots of a place that hold `held` tokens. Bad rows change none.
void add_rows(Prefill::State& state, std::span<const TapLayout::Slot> slots, std::size_t held,
              const TokenRows& rows, const float* scales) {
  std::vector<std::vector<float>> chunks(slots.size());
  bool is_bounded = false;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (state.pooled_of(slots[i]) != held) continue;
    chunks[i] = pool_chunk(slots[i].tap, rows, scales);
    is_bounded = is_bounded || moments_are_bounded(slots[i].tap, chunks[i], rows.tokens);
  }
  if (!is_bounded) check_rows(slots[0].tap, rows, scales, state.prompt.pool_begin + held);
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (chunks[i].empty()) continue;
    const TapLayout::Slot& slot = slots[i];
    float* const out = &state.values[slot.offset];
    if (held == 0) {
      std::ranges::copy(chunks[i], out);
    } else {
      merge(slot.tap, chunks[i], static_cast<double>(rows.tokens), static_cast<double>(held), out);
    }
    state.pooled_of(slot) += rows.tokens;
    if (state.pooled_of(slot) == state.pool_size()) --state.missing[slot.stage];
  }
}

void check_done(Prefill::State& state) {
  if (state.done) return;
  for (const TapLayout::Slot& slot : state.layout->slots) {
    if (slot.stage != state.stage || state.pooled_of(slot) == state.pool_size()) continue;
    fail("{}: {} of its {} pooled tokens were added; go on until the prefill is done", name_of(slot.tap),
         state.pooled_of(slot), state.pool_size());
  }
  fail("the prefill failed at stage {}; start another", state.stage);
}

}  // namespace

std::vector<TapSpec> specs_of(const ModelShape& shape, std::span<const Tap> taps) {
  feature_size(shape, taps);
  std::vector<TapSpec> specs;
  specs.reserve(taps.size());
  for (const Tap& tap : taps) {
    specs.push_back({tap.layer, static_cast<TapSite>(tap.site), static_cast<TapPooling>(tap.pooling),
                     tap.normalised, shape.width(tap.site)});
  }
  return specs;
}

TapLayout::TapLayout(std::vector<std::vector<TapSpec>> wanted) : stages(std::move(wanted)), bounds{0} {
  bounds.reserve(stages.size() + 1);
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    if (stages[stage].empty()) fail<UsageError>("no tap is wanted; name at least one");
    std::size_t offset = bounds.back();
    for (const TapSpec& tap : stages[stage]) {
      check_tap(tap);
      slots.push_back({tap, stage, offset});
      offset += tap.size();
      deepest_layer = std::max(deepest_layer, tap.layer);
    }
    bounds.push_back(offset);
  }
  std::ranges::sort(slots, {}, place_of);
  const auto clash = std::ranges::adjacent_find(slots, [](const Slot& a, const Slot& b) {
    return place_of(a) == place_of(b) && a.tap.width != b.tap.width;
  });
  if (clash != slots.end()) fail<UsageError>("{}: has two widths; give it one", name_of(clash->tap));
}

std::span<const TapLayout::Slot> TapLayout::at(int layer, TapSite site, bool normalised) const {
  const auto found = std::ranges::equal_range(slots, std::tuple(layer, site, normalised), {}, place_of);
  return {found.begin(), found.end()};
}

void check_pool(const PromptTokens& prompt) {
  if (prompt.pool_begin >= prompt.pool_end || prompt.pool_end > prompt.ids.size()) {
    fail<UsageError>(
        "a prompt of {} tokens cannot be pooled from {} up to {}; name at least one of its tokens",
        prompt.ids.size(), prompt.pool_begin, prompt.pool_end);
  }
}

}  // namespace turnout::inference

namespace turnout {

using namespace inference;

std::size_t TapSpec::size() const {
  if (pooling == TapPooling::kNormMoments) return 2;
  return pooling == TapPooling::kMoments ? 2 * width : width;
}

std::vector<std::int32_t> ExternalBackbone::encode(std::string_view /*text*/, bool /*special*/) const {
  fail<UsageError>("the backbone cannot read text; give it a tokenizer.json, or implement encode()");
}

Prefill::State::State(std::shared_ptr<const TapLayout> shared_layout, PromptTokens tokens, Offer on_stage)
    : layout(std::move(shared_layout)),
      prompt(std::move(tokens)),
      offer(std::move(on_stage)),
      values(layout->bounds.back()),
      pooled(layout->slots.size()),
      missing(layout->stages.size()) {
  for (const TapLayout::Slot& slot : layout->slots) ++missing[slot.stage];
}

std::span<float> Prefill::State::features_of(std::size_t index) {
  return std::span(values).first(layout->bounds[index + 1]).subspan(layout->bounds[index]);
}

void Prefill::State::offer_whole_stages() {
  while (!done && missing[stage] == 0) {
    const auto token_ids = std::span(prompt.ids).subspan(prompt.pool_begin, pool_size());
    done =
        (offer && offer(*this, {features_of(stage), pool_size(), token_ids})) || stage + 1 == missing.size();
    if (!done) ++stage;
  }
}

Prefill::Prefill(std::unique_ptr<State> state) : state_(std::move(state)) {}

Prefill::Prefill(std::vector<TapSpec> taps, PromptTokens prompt) {
  check_pool(prompt);
  state_ =
      std::make_unique<State>(std::make_shared<TapLayout>(std::vector<std::vector<TapSpec>>{std::move(taps)}),
                              std::move(prompt), nullptr);
}

Prefill::Prefill(Prefill&&) noexcept = default;
Prefill& Prefill::operator=(Prefill&&) noexcept = default;
Prefill::~Prefill() = default;

const PromptTokens& Prefill::prompt() const {
  return state_->prompt;
}

const std::vector<std::vector<TapSpec>>& Prefill::stages() const {
  return state_->layout->stages;
}

int Prefill::deepest_layer() const {
  return state_->layout->deepest_layer;
}

bool Prefill::wants(int layer, TapSite site, bool normalised) const {
  const auto is_open = [&](const TapLayout::Slot& slot) {
    return state_->pooled_of(slot) < state_->pool_size();
  };
  return !done() && std::ranges::any_of(state_->layout->at(layer, site, normalised), is_open);
}

bool Prefill::add(const Activations& activations) {
  const auto& [layer, site, values, first_token, normalised, scales] = activations;
  if (!wants(layer, site, normalised)) return done();
  State& state = *state_;
  const std::span<const TapLayout::Slot> slots = state.layout->at(layer, site, normalised);
  const TapSpec& place = slots[0].tap;
  const std::size_t tokens = values.size() / place.width;
  const std::size_t length = state.prompt.ids.size();
  if (tokens == 0 || values.size() % place.width != 0) {
    fail("{}: {} floats are not whole rows of {}; check the model, and the place in it", name_of(place),
         values.size(), place.width);
  }
  if (!scales.empty() && scales.size() != tokens)
    fail("{}: {} rows have {} scales; give one for each, or none", name_of(place), tokens, scales.size());
  if (first_token > length || tokens > length - first_token) {
    fail("{}: {} rows from token {} go past the prompt's {} tokens; leave out padding", name_of(place),
         tokens, first_token, length);
  }
  const std::size_t begin = std::max(first_token, state.prompt.pool_begin);
  const std::size_t end = std::min(first_token + tokens, state.prompt.pool_end);
  if (begin >= end) return false;
  // The slots of a place advance together, but for those that add_pooled() has filled.
  std::size_t held = state.pool_size();
  for (const TapLayout::Slot& slot : slots) held = std::min(held, state.pooled_of(slot));
  if (begin != state.prompt.pool_begin + held) {
    fail("{}: token {} is next, and this chunk starts at {}; add each token once, in order", name_of(place),
         state.prompt.pool_begin + held, first_token);
  }
  const TokenRows rows{&values[(begin - first_token) * place.width], place.width, end - begin, place.width};
  add_rows(state, slots, held, rows, scales.empty() ? nullptr : &scales[begin - first_token]);
  state.offer_whole_stages();
  return done();
}

bool Prefill::add_pooled(std::size_t stage, std::span<const float> features) {
  State& state = *state_;
  if (stage >= stages().size())
    fail<UsageError>("there is no stage {}; choose one from 0 to {}", stage, stages().size() - 1);
  if (done() || state.missing[stage] == 0) return done();
  const std::span<float> out = state.features_of(stage);
  if (features.size() != out.size()) {
    fail("stage {}: its {} taps pool to {} floats, not {}; give each one's, in their order", stage,
         stages()[stage].size(), out.size(), features.size());
  }
  std::span<const float> rest = features;
  for (const TapSpec& tap : stages()[stage]) {
    check_pooled(tap, rest.first(tap.size()));
    rest = rest.subspan(tap.size());
  }
  std::ranges::copy(features, out.begin());
  for (const TapLayout::Slot& slot : state.layout->slots) {
    if (slot.stage == stage) state.pooled_of(slot) = state.pool_size();
  }
  state.missing[stage] = 0;
  state.offer_whole_stages();
  return done();
}

bool Prefill::done() const {
  return state_->done;
}

const Decision& Prefill::decision() const {
  check_done(*state_);
  const std::optional<Decision>& decision = state_->decision;
  if (!decision)
    fail<UsageError>("this prefill only gathers features; make one from a router for a decision");
  return *decision;
}

std::span<const float> Prefill::features() const {
  check_done(*state_);
  if (state_->prompt.ids.empty()) return {};
  return state_->features_of(state_->stage);
}

}  // namespace turnout

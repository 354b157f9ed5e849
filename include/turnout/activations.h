// Another engine as the backbone: it runs the model, and hands over activations. See docs/prefill.md.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "turnout/router.h"

namespace turnout {

// A layer's hidden state, or the output of one of its projections: after the bias, before any head norm, RoPE
// or activation, with its coordinates in the order of the model's safetensors checkpoint.
enum class TapSite { kHidden, kQuery, kKey, kValue, kOutput, kGate, kUp, kDown };

enum class TapPooling {
  kMean,
  kFirst,
  kLast,
  kMax,
  kMoments,      // each coordinate's mean, then each one's unbiased variance (0 for a single token)
  kNormMoments,  // the same two numbers for |y| / sqrt(width)
};

// A place in the model, and the way to reduce it over a prompt's tokens.
struct TapSpec {
  int layer = 0;  // 0 is what enters the first block; i is block i, from 1, before any final norm
  TapSite site = TapSite::kHidden;
  TapPooling pooling = TapPooling::kMean;
  // For a projection y = W z + b: W z / ((|z| + 1e-8) (rms(W) + 1e-8)) in place of y.
  bool normalised = false;
  std::size_t width = 0;  // floats for each token

  std::size_t size() const;  // floats after pooling

  bool operator==(const TapSpec&) const = default;
};

// What the model reads. Taps pool the tokens from pool_begin up to pool_end.
struct PromptTokens {
  std::vector<std::int32_t> ids;
  std::size_t pool_begin = 0;
  std::size_t pool_end = 0;

  bool operator==(const PromptTokens&) const = default;
};

// The output at one place in the model, for consecutive tokens of one prompt.
struct Activations {
  int layer = 0;
  TapSite site = TapSite::kHidden;
  std::span<const float> values{};  // [tokens][width]
  std::size_t first_token = 0;      // the place of the first row among the prompt's ids
  bool normalised = false;          // whether the values are those that TapSpec::normalised defines
  // Optional, [tokens]: each row counts as multiplied by its own. It spares a normalised tap a copy.
  std::span<const float> scales{};
};

// One prompt's exchange with an engine that is reading it. The engine adds what it computes, raw or pooled,
// until done(). Use it on one thread at a time. A call that throws for bad values has changed nothing.
class Prefill {
 public:
  // The router makes the prompt, as it does of an example. If there is no text, or a tool loop keeps its
  // current route, the prompt is empty and this is done at once. `multi` and `judge` are refused.
  Prefill(const Router& router, const Request& request, const RouteOptions& options = {});
  // For ids that the engine made, as with its own chat template.
  Prefill(const Router& router, PromptTokens prompt, const RouteOptions& options = {});
  // For features alone: one stage, and no decision.
  Prefill(std::vector<TapSpec> taps, PromptTokens prompt);
  Prefill(Prefill&&) noexcept;
  Prefill& operator=(Prefill&&) noexcept;
  ~Prefill();

  const PromptTokens& prompt() const;
  // The taps of each stage. A stage that has them all either decides or passes on to the next.
  const std::vector<std::vector<TapSpec>>& stages() const;
  int deepest_layer() const;
  // Whether add() still has a use for this place.
  bool wants(int layer, TapSite site, bool normalised = false) const;

  // Both return done(), and ignore what is not wanted. Places may come in any order, but the chunks of one
  // come in theirs, and leave out no pooled token.
  bool add(const Activations& activations);
  // All the taps of a stage, pooled by the engine, one after another.
  bool add_pooled(std::size_t stage, std::span<const float> features);

  bool done() const;
  // These throw unless done(), naming a tap that is missing.
  const Decision& decision() const;
  std::span<const float> features() const;  // of the last stage that was reached, as add_pooled() takes them

  struct State;

 private:
  explicit Prefill(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Which engine runs which model. A router records this.
struct BackboneInfo {
  std::string engine{};  // such as "torch"; ours is "turnout"
  // A hub id or a path. Two are of one model if their last parts agree, but for case and punctuation.
  std::string model{};
  std::string number_type{};  // such as "bf16"
  std::string checksum{};     // optional: whatever tells these weights from others of that name and type
  bool decoder = true;
  int layers = 0;
  int max_tokens = 0;
  std::size_t vocabulary = 0;
  std::map<TapSite, std::size_t> widths{};  // of kHidden, and of the projections that the engine can give

  bool operator==(const BackboneInfo&) const = default;
};

// How a backbone's model reads text.
struct Tokenization {
  std::string tokenizer_json{};  // if it is empty, ExternalBackbone::encode() is called
  // With encode(): the ids that go around a plain text, such as a beginning-of-text token.
  std::vector<std::int32_t> prefix{};
  std::vector<std::int32_t> suffix{};
  std::optional<std::int32_t>
      start_token{};  // the model's beginning-of-text token, whether or not it is added
  // For the setting prompt=chat: the ids around one user message, up to where the answer starts, or else the
  // Jinja source of a template of a family that docs/models.md lists.
  std::vector<std::int32_t> chat_prefix{};
  std::vector<std::int32_t> chat_suffix{};
  std::string chat_template{};
};

// A model that the caller runs. What its functions throw reaches the caller of the router.
class ExternalBackbone {
 public:
  virtual ~ExternalBackbone() = default;

  // Each is called once, by train_on() or load_on().
  virtual BackboneInfo info() const = 0;
  virtual Tokenization tokenization() const = 0;

  // The ids of valid UTF-8, with nothing added. Control tokens in it stay text unless `special`. It is called
  // from several threads at once.
  virtual std::vector<std::int32_t> encode(std::string_view text, bool special) const;

  // Reads each prompt until it is done(). They have the same stages, and last until this returns. It is
  // called on the thread that trains, routes or learns, so on several at once if they share a router.
  virtual void run(std::span<Prefill> prompts) const = 0;
};

// As Router::train(), but TrainOptions::model is left empty. The router keeps the backbone, and routes and
// learns on it.
Router train_on(std::shared_ptr<const ExternalBackbone> backbone, std::span<const Example> examples,
                const TrainOptions& options = {}, const Runtime& runtime = {});

// As Router::load(), but opens no model. Throws if the router was made with another model or shape.
Router load_on(std::shared_ptr<const ExternalBackbone> backbone, const std::filesystem::path& file,
               const Runtime& runtime = {});

// What made the router's features. Throws a UsageError for a router that asks an LLM, as do taps_of() and
// Prefill.
BackboneInfo backbone_of(const Router& router);

// A sentence, if the router now runs on another engine or number type than that.
std::optional<std::string> backbone_warning(const Router& router);

// Prefill::stages() for any prompt. Without RouteOptions::early_exit a Prefill has the last alone.
std::vector<std::vector<TapSpec>> taps_of(const Router& router);

}  // namespace turnout

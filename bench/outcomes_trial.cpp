// Usage: outcomes_trial MODEL THREADS CACHE TRAIN TEST
//
// Prints what `turnout train TRAIN` and then `turnout eval TEST --json` would. The model's features are kept
// in the file CACHE, so that many splits of one data set take one pass of the model.
#include <fmt/core.h>

#include <cstdint>
#include <exception>
#include <fstream>
#include <string>
#include <unordered_map>
#include <vector>

#include "inference/model/loaded_model.h"
#include "turnout/turnout.h"

namespace {

using namespace turnout;

// Our own engine, behind a file of records that each have a key, a count, and that many floats.
class CachedEngine final : public ExternalBackbone {
 public:
  CachedEngine(const std::string& model, int threads, const std::string& file)
      : loaded_(inference::Model::open(model, {}), threads), file_(file) {
    std::ifstream in(file, std::ios::binary);
    for (std::uint64_t head[2]; in.read(reinterpret_cast<char*>(head), sizeof head);) {
      std::vector<float> values(head[1]);
      if (!in.read(reinterpret_cast<char*>(values.data()), std::ssize(values) * 4))
        throw Error(file + ": is cut short; delete it");
      known_[head[0]] = std::move(values);
    }
  }

  BackboneInfo info() const override {
    BackboneInfo described = loaded_.model.backend->record(Precision::kInt8).info;
    described.engine = "cache";
    return described;
  }

  Tokenization tokenization() const override {
    const inference::Tokenizer& tokenizer = loaded_.model.tokenizer;
    return {.prefix = {tokenizer.prefix().begin(), tokenizer.prefix().end()},
            .suffix = {tokenizer.suffix().begin(), tokenizer.suffix().end()},
            .start_token = loaded_.model.start_token};
  }

  std::vector<std::int32_t> encode(std::string_view text, bool special) const override {
    return special ? loaded_.model.tokenizer.encode_trusted(text) : loaded_.model.tokenizer.encode(text);
  }

  void run(std::span<Prefill> prompts) const override {
    for (Prefill& prefill : prompts) prefill.add_pooled(0, features_of(prefill));
  }

 private:
  static constexpr std::size_t kMaxTokens = 256;

  const std::vector<float>& features_of(const Prefill& prefill) const {
    const auto& [ids, begin, end] = prefill.prompt();
    std::uint64_t key = 14695981039346656037ULL;  // FNV-1a
    const auto mix = [&key](std::int32_t value) {
      key = (key ^ static_cast<std::uint32_t>(value)) * 1099511628211ULL;
    };
    std::vector<inference::Tap> taps;
    for (const std::int32_t id : ids) mix(id);
    for (const TapSpec& spec : prefill.stages()[0]) mix(taps.emplace_back(inference::Tap{spec.layer}).layer);
    std::vector<float>& values = known_[key];
    if (!values.empty()) return values;

    if (!loaded_.backbone) loaded_.load({prefill.deepest_layer(), kMaxTokens, Precision::kInt8}, {});
    const inference::Prompt prompt{ids, begin, end};
    values = extract_features(*loaded_.backbone, {&prompt, 1}, taps);
    const std::uint64_t head[2]{key, values.size()};
    std::ofstream(file_, std::ios::binary | std::ios::app)
        .write(reinterpret_cast<const char*>(head), sizeof head)
        .write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * 4);
    return values;
  }

  // One thread trains and evaluates.
  mutable inference::LoadedModel loaded_;
  mutable std::unordered_map<std::uint64_t, std::vector<float>> known_;
  std::string file_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 6) throw turnout::Error("usage: outcomes_trial MODEL THREADS CACHE TRAIN TEST");
  const int threads = std::stoi(argv[2]);
  const auto engine = std::make_shared<CachedEngine>(argv[1], threads, argv[3]);
  const Router router = train_on(engine, read_examples({argv[4]}), {}, {.threads = threads});
  fmt::print("{}\n", to_json(evaluate_outcomes(router, read_examples({argv[5]}))));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}

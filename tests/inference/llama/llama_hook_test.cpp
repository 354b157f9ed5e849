#include <llama-cpp.h>

#include <stdexcept>

#include "inference/llama/quiet_log.h"
#include "routing/router/toy_routes.h"
#include "support/support.h"
#include "turnout/llama_cpp.h"
#include "turnout/turnout.h"

namespace turnout::inference {
namespace {

using namespace test;

using testing::FloatNear;
using testing::HasSubstr;
using testing::Pointwise;
using Ids = std::vector<llama_token>;

constexpr const char* kDigits = "1 2 3 4 1 2 3 4 4 1 2";
constexpr const char* kLetters = "b c d f b c d f f b c";

bool is_digits(const Decision& decision) {
  return decision.candidates[0].route == "digits";
}

// A program that runs llama.cpp, with a context that has the hook and one that has not.
struct Host {
  using Change = std::function<void(llama_context_params&)>;

  explicit Host(const std::string& name, std::uint32_t chunk = 64, const Change& change = {})
      : file(fixture("gguf/" + name + ".gguf")),
        model(llama_model_load_from_file(file.c_str(), llama_model_default_params())),
        backbone(llama_backbone(*model, file, frame)) {
    parameters.n_ubatch = chunk;
    parameters.n_ctx = 512;
    parameters.n_seq_max = 2;
    parameters.n_threads = parameters.n_threads_batch = 1;
    parameters.type_k = parameters.type_v = GGML_TYPE_F32;
    parameters.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    parameters.abort_callback = [](void* flag) { return *static_cast<bool*>(flag); };
    parameters.abort_callback_data = &aborts;
    if (change) change(parameters);
    plain.reset(llama_init_from_model(model.get(), parameters));
    hooked.emplace(*model, parameters);
  }

  Router train(const TrainOptions& options = {.layers = 1}) const {
    return train_on(backbone, toy_examples(10, 1), options, {1});
  }

  Ids ids_of(std::string_view text) const {
    Ids ids = backbone->encode(text, false);
    ids.insert(ids.begin(), frame.prefix.begin(), frame.prefix.end());
    ids.insert(ids.end(), frame.suffix.begin(), frame.suffix.end());
    return ids;
  }

  LlamaOutcome decode(const Router& router, const std::string& text, const LlamaDecodeOptions& options = {}) {
    return hooked->decode(router, text, ids_of(text), options);
  }

  int held(int sequence = 0) const {
    return llama_memory_seq_pos_max(llama_get_memory(hooked->get()), sequence) + 1;
  }

  static void feed(llama_context& context, Ids ids) {
    ASSERT_EQ(llama_decode(&context, llama_batch_get_one(ids.data(), static_cast<int>(ids.size()))), 0);
  }

  // The logits of a few greedy steps. The context is then empty.
  std::vector<float> go_on(llama_context& context) const {
    std::vector<float> all;
    for (int step = 0; step < 4; ++step) {
      const std::span logits(llama_get_logits_ith(&context, -1), backbone->info().vocabulary);
      all.insert(all.end(), logits.begin(), logits.end());
      feed(context, {static_cast<llama_token>(std::ranges::max_element(logits) - logits.begin())});
    }
    llama_memory_clear(llama_get_memory(&context), false);
    return all;
  }

  void expect_to_go_on_from(std::string_view text) const {
    EXPECT_EQ(held(), ids_of(text).size());
    feed(*plain, ids_of(text));
    EXPECT_THAT(go_on(*hooked->get()), Pointwise(FloatNear(1e-4F), go_on(*plain)));
  }

  llama::QuietLog log;
  LlamaOptions frame{.prefix = {5, 9, 30, 41, 8}, .suffix = {7, 11, 60}, .threads = 1};
  std::string file;
  llama_model_ptr model;
  std::shared_ptr<const ExternalBackbone> backbone;
  bool aborts = false;
  llama_context_params parameters = llama_context_default_params();
  llama_context_ptr plain;
  std::optional<LlamaContext> hooked;
};

void expect_alike(const Decision& found, const Decision& expected) {
  EXPECT_EQ(found.route, expected.route);
  EXPECT_EQ(found.layers, expected.layers);
  EXPECT_EQ(found.tokens, expected.tokens);
  EXPECT_NEAR(found.confidence, expected.confidence, 1e-3);
  EXPECT_NEAR(found.in_scope, expected.in_scope, 1e-2);
}

class HookedFamily : public testing::TestWithParam<std::tuple<std::string, std::uint32_t>> {};

TEST_P(HookedFamily, DecidesAsRouteDoesAndGeneratesAsBefore) {
  Host host(std::get<0>(GetParam()), std::get<1>(GetParam()));
  const int last = llama_model_n_layer(host.model.get());
  for (const TrainOptions& options : std::vector<TrainOptions>{
           {.layers = 1},
           {.layers = last},
           {.method = "vecstat-kl", .layers = last, .settings = {{"normalised", "true"}}},
           {.method = "normstat", .layers = 1, .settings = {{"prompt", "chat"}}}}) {
    const Router router = host.train(options);
    // The last is of no route, so that its confidence is not saturated.
    for (const char* text : {kDigits, kLetters, "1 b ! 2 c ? 3 d 4 f"}) {
      const LlamaOutcome outcome = host.decode(router, text);
      EXPECT_TRUE(outcome.stayed && outcome.in_prefill);
      expect_alike(outcome.decision, router.route(text));
      host.expect_to_go_on_from(text);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Llama, HookedFamily,
                         testing::Combine(testing::Values("llama3", "qwen2", "qwen3", "phi3"),
                                          testing::Values(4U, 64U)));

TEST(LlamaContext, APromptThatLeavesChangesNothing) {
  for (const std::uint32_t chunk : {4U, 64U}) {
    Host host("qwen2", chunk);
    const Router router = host.train();
    Host::feed(*host.hooked->get(), host.frame.prefix);
    const LlamaOutcome left = host.decode(router, kLetters, {is_digits});
    EXPECT_TRUE(left.in_prefill && !left.stayed);
    expect_alike(left.decision, router.route(kLetters));
    EXPECT_EQ(host.held(), host.frame.prefix.size());

    const auto throws = [](const Decision&) -> bool { throw std::range_error("the caller's"); };
    EXPECT_THROW(host.decode(router, kDigits, {throws}), std::range_error);
    host.aborts = true;
    EXPECT_THAT(error_of([&] { host.decode(router, kDigits); }), HasSubstr("abort callback"));
    host.aborts = false;

    EXPECT_TRUE(host.decode(router, kDigits, {is_digits}).stayed);
    EXPECT_FALSE(host.decode(router, kLetters, {is_digits, 1}).stayed);
    EXPECT_EQ(host.held(1), 0);
    EXPECT_TRUE(host.decode(router, kLetters, {.sequence = 1}).stayed);
    EXPECT_EQ(host.held(1), host.ids_of(kLetters).size());
    llama_memory_seq_rm(llama_get_memory(host.hooked->get()), 0, host.held() - 1, -1);
    Host::feed(*host.hooked->get(), {host.frame.suffix.back()});
    host.expect_to_go_on_from(kDigits);
  }
}

// With 32 tokens and a width of 32, a build with BLAS cuts the graph into many parts.
TEST(LlamaContext, APromptThatLeavesRunsNoFurther) {
  for (const std::string family : {"qwen2", "phi3"}) {
    // The abort callback is asked after each node that the CPU runs.
    int nodes = 0;
    Host host(family, 128, [&](llama_context_params& parameters) {
      parameters.abort_callback = [](void* count) { return ++*static_cast<int*>(count) < 0; };
      parameters.abort_callback_data = &nodes;
      parameters.type_k = parameters.type_v = GGML_TYPE_F16;
      parameters.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_AUTO;
    });
    const Router router = host.train();
    const std::string text = std::string(kLetters) + " " + kLetters + " " + kLetters;
    ASSERT_GE(host.ids_of(text).size(), 32);
    nodes = 0;
    int leaving = 0;
    const auto leaves = [&](const Decision&) {
      leaving = std::exchange(nodes, 0);
      return false;
    };
    EXPECT_FALSE(host.decode(router, text, {leaves}).stayed);
    EXPECT_EQ(nodes, 0) << family;
    EXPECT_TRUE(host.decode(router, text).in_prefill);
    EXPECT_GT(leaving, 0) << family;
    EXPECT_LT(leaving * 3, nodes * 2) << family;
    host.expect_to_go_on_from(text);
  }
}

TEST(LlamaContext, ReadsAPromptThatGoesOnPastTheRouters) {
  for (const std::uint32_t chunk : {4U, 64U}) {
    Host host("qwen3", chunk);
    host.frame.suffix.resize(12, 9);
    for (const TrainOptions& options : std::vector<TrainOptions>{
             {.layers = 1}, {.method = "vecstat-kl", .layers = 1, .settings = {{"prompt", "chat"}}}}) {
      const Router router = host.train(options);
      const LlamaOutcome outcome = host.decode(router, kDigits);
      EXPECT_TRUE(outcome.in_prefill);
      expect_alike(outcome.decision, router.route(kDigits));
      host.expect_to_go_on_from(kDigits);
    }
  }
}

TEST(LlamaContext, TakesAPassOfItsOwnWhereThePrefillLacksWhatItReads) {
  Host host("qwen2");
  const Router router = host.train({.layers = 1, .max_tokens = 40});
  const auto expect_own_pass = [&](const Request& request, const std::string& served,
                                   const RouteOptions& routing = {}) {
    const LlamaOutcome outcome =
        host.hooked->decode(router, request, host.ids_of(served), {.routing = routing});
    EXPECT_FALSE(outcome.in_prefill) << served;
    EXPECT_EQ(outcome.decision, router.route(request, routing));
    host.expect_to_go_on_from(served);
  };
  const std::string long_text = std::string(kDigits) + " " + kDigits + " " + kLetters;
  expect_own_pass(long_text, long_text);
  expect_own_pass(kDigits, kLetters);
  expect_own_pass("", "");
  expect_own_pass(kDigits, kDigits, {.current_route = "marks"});
  expect_own_pass(Request({{"user", kLetters}, {"assistant", "b"}, {"user", "1"}}), "1");
  const Ids ids = host.ids_of(kDigits);
  Host::feed(*host.hooked->get(), {ids.begin(), ids.begin() + 7});
  expect_own_pass(kDigits, kDigits);

  EXPECT_FALSE(host.hooked->decode(router, kLetters, ids, {is_digits}).stayed);
  EXPECT_FALSE(host.hooked->decode(router, kLetters, Ids(257, 5), {is_digits}).stayed);
  EXPECT_EQ(host.held(), 0);
}

TEST(LlamaContext, PoolsTheSpanThatItIsGiven) {
  Host host("llama3", 8);
  const Router router = host.train();
  const Ids ids = host.ids_of(kDigits);
  const PromptTokens prompt{ids, host.frame.prefix.size(), ids.size() - host.frame.suffix.size()};
  expect_alike(host.hooked->decode(router, prompt).decision, router.route(kDigits));
  llama_memory_seq_rm(llama_get_memory(host.hooked->get()), 0, 7, -1);
  EXPECT_THAT(error_of([&] { host.hooked->decode(router, prompt); }),
              HasSubstr("start at 5, and sequence 0 already holds 7"));
}

TEST(LlamaContext, KnowsWhichParametersChangeTheActivations) {
  for (const Host::Change& change : std::vector<Host::Change>{
           [](llama_context_params& parameters) { parameters.n_ctx = 1024; },  // past Phi-3's original
           [](llama_context_params& parameters) { parameters.rope_freq_base = 500; },
           [](llama_context_params& parameters) { parameters.rope_freq_scale = 0.5F; },
           [](llama_context_params& parameters) {
             parameters.rope_scaling_type = LLAMA_ROPE_SCALING_TYPE_YARN;
           },
           [](llama_context_params& parameters) {
             parameters.attention_type = LLAMA_ATTENTION_TYPE_NON_CAUSAL;
           }}) {
    Host host("phi3", 64, change);
    const Router router = host.train();
    EXPECT_THAT(error_of([&] { host.hooked->decode(router, {{5, 6}, 1, 2}); }),
                HasSubstr("not those of training"));
    const LlamaOutcome outcome = host.decode(router, kDigits);
    EXPECT_TRUE(outcome.stayed && !outcome.in_prefill);
    EXPECT_EQ(outcome.decision, router.route(kDigits));
  }
}

TEST(LlamaContext, RefusesWhatItCannotDo) {
  Host host("qwen2");
  const Router router = host.train();
  const auto refusal = [&](const Router& with, const Ids& ids, int sequence = 0) {
    return error_of([&] { host.hooked->decode(with, kDigits, ids, {.sequence = sequence}); });
  };
  const Ids ids = host.ids_of(kDigits);
  EXPECT_THAT(refusal(router, ids, 2), HasSubstr("no sequence 2"));
  EXPECT_THAT(refusal(router, ids, -1), HasSubstr("no sequence -1"));
  EXPECT_THAT(refusal(router, {}), HasSubstr("has 0 tokens"));
  EXPECT_THAT(refusal(router, Ids(257, 5)), HasSubstr("raise n_ctx"));
  EXPECT_THAT(refusal(router, {5, 1'000'000}), HasSubstr("check its ids"));
  for (const std::string& model : {host.file, fixture("models/qwen2").string()}) {
    EXPECT_THAT(refusal(Router::train(toy_examples(3, 1), {.model = model}, {1}), ids),
                HasSubstr("does not run on this context's model"));
  }
  EXPECT_EQ(host.held(), 0);
  const auto second = [&] { const LlamaContext context(*host.model, host.parameters); };
  host.parameters.n_batch = host.parameters.n_ubatch = 0;
  EXPECT_THAT(error_of(second), HasSubstr("cannot make the context"));
  host.parameters.cb_eval = [](ggml_tensor*, bool, void*) { return false; };
  EXPECT_THAT(error_of(second), HasSubstr("already have a cb_eval"));
  EXPECT_THAT(error_of([&] { llama_backbone(*host.model, fixture("gguf/qwen3.gguf")); }),
              HasSubstr("is not the file of this model"));
}

}  // namespace
}  // namespace turnout::inference

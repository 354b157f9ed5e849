#include "inference/hub/mock_hub.h"
#include "inference/model/chat_frame.h"
#include "inference/model/loaded_model.h"
#include "inference/open_model.h"
#include "routing/router/toy_routes.h"
#include "turnout/turnout.h"

namespace turnout::routing {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class HubModel : public MockHub {
 protected:
  HubModel() { serve("llama"); }

  void serve(const std::string& model) {
    files.clear();
    for (const auto& file : fs::directory_iterator(fixture("models/" + model))) {
      files[file.path().filename()] = read_file(file);
    }
  }

  void empty_the_caches() const {
    fs::remove_all(repo());
    fs::remove_all(home / "turnout");
  }

  void replace_in(const std::string& file, std::string_view old_text, std::string_view new_text) {
    files[file].replace(files[file].find(old_text), old_text.size(), new_text);
  }
};

TEST_F(HubModel, ARouterIsTheSameFromPartsAsFromWholeFiles) {
  const TrainOptions options{.method = "vecstat-cos", .model = "acme/tiny", .layers = 1};
  const std::vector<Request> requests = toy_requests(3, 2);
  for (const char* model : {"llama", "bert", "mpnet"}) {
    serve(model);
    empty_the_caches();
    const Router whole = Router::train(toy_examples(6, 1), options);
    whole.save(home / "whole");
    for (const bool train : {true, false}) {
      empty_the_caches();
      const ScopedEnv in_parts("TURNOUT_WHOLE_MODEL_MB", "0");
      const Router router = train ? Router::train(toy_examples(6, 1), options) : Router::load(home / "whole");
      EXPECT_EQ(router.route_batch(requests), whole.route_batch(requests));
      router.save(home / "parts");
      EXPECT_TRUE(read_file(home / "parts") == read_file(home / "whole"));
      for (const auto& file : fs::directory_iterator(cached(""))) EXPECT_EQ(file.path().extension(), ".json");
    }
  }
}

TEST_F(HubModel, HoldsJustTheTensorsThatTheEngineReads) {
  const ScopedEnv in_parts("TURNOUT_WHOLE_MODEL_MB", "0");
  for (const char* model : {"llama", "qwen2", "qwen3", "phi3", "bert", "roberta", "mpnet"}) {
    serve(model);
    empty_the_caches();
    storage.take_requests();
    inference::LoadedModel loaded(inference::Model::open("acme/tiny", {}), 1);
    EXPECT_THAT(storage.take_requests(), IsEmpty());
    for (const int layers : {0, 1, loaded.model.shape.layers}) {
      loaded.load({layers, 16}, {});
      EXPECT_EQ(loaded.model.backend->files().tensors.size(), loaded.backbone->tensors_in_use().size())
          << model;
    }
    EXPECT_EQ(loaded.identity, inference::open_model("acme/tiny").identity);
    hub.take_requests();
    loaded.load({1, 16}, {});
    EXPECT_THAT(hub.take_requests(), IsEmpty());
  }
}

TEST_F(HubModel, LayersThatExceedTheMemoryAreRefusedBeforeTheyAreFetched) {
  replace_in("config.json", R"("intermediate_size": 100)", R"("intermediate_size": 100000)");
  const inference::Model model = inference::Model::open("acme/tiny", {});
  // A layer has 48 * (48 + 24 + 24 + 48 + 3 * 100000) weights.
  constexpr std::uint64_t kWeights = 14'406'912;
  model.backend->check_memory({3, 16, Precision::kInt8}, 3 * kWeights);
  EXPECT_THAT(error_of([&] { model.backend->check_memory({3, 16, Precision::kInt8}, 3 * kWeights - 1); }),
              AllOf(HasSubstr("fewer layers (2 at most), a smaller model"), Not(HasSubstr("int8 ("))));
  EXPECT_EQ(error_of([&] { model.backend->check_memory({3, 16, Precision::kF32}, 60'000'000); }),
            "acme/tiny: its first 3 layers need 173 MB of memory in f32, and this process may use 60 MB; use "
            "fewer layers (1 at most), int8 (43 MB), a smaller model, or more memory");

  empty_the_caches();
  replace_in("config.json", R"("hidden_size": 48)", R"("hidden_size": 100000)");
  replace_in("config.json", R"("num_hidden_layers": 3)", R"("num_hidden_layers": 1000)");
  EXPECT_THAT(error_of([] { Embedder({.model = "acme/tiny", .precision = Precision::kF32}); }),
              HasSubstr("MB of memory"));
  EXPECT_THAT(storage.take_requests(), IsEmpty());
}

class Chat : public HubModel {
 protected:
  Chat() {
    std::string tokens = R"("added_tokens":[)";
    int id = 384;
    for (const char* marker :
         {"begin_of_text", "start_header_id", "end_header_id", "eot_id", "user", "end", "assistant"}) {
      tokens +=
          fmt::format(R"({{"id":{},"content":"<|{}|>","special":true,"normalized":false}},)", id++, marker);
    }
    replace_in("tokenizer.json", R"("added_tokens":[)", tokens);
    replace_in("config.json", R"("vocab_size": 384)", R"("vocab_size": 400)");
  }

  // A template that loops over the messages between `start` and the generation prompt.
  void set_template(std::string_view start, std::string_view turn, std::string_view answer) {
    empty_the_caches();
    files["chat_template.jinja"] = std::string(start) + "{% for m in messages %}{{ " + std::string(turn) +
                                   " }}{% endfor %}\n{%- if add_generation_prompt %}" + std::string(answer) +
                                   "{% endif %}";
  }

  static void expect_frame(std::string_view prefix, std::string_view suffix) {
    const inference::Model model = inference::Model::open("acme/tiny", {});
    const inference::ChatFrame frame = inference::chat_frame(model, {});
    EXPECT_EQ(frame.prefix, model.tokenizer.encode_trusted(prefix));
    EXPECT_EQ(frame.suffix, model.tokenizer.encode_trusted(suffix));
  }

  static std::string refusal() {
    try {
      inference::chat_frame(inference::Model::open("acme/tiny", {}), {});
    } catch (const UsageError& error) {
      return error.what();
    }
    return "accepted";
  }
};

constexpr std::string_view kTurn = R"('<|im_start|>' ~ m.role ~ '\n' ~ m.content ~ '<|im_end|>\n')";
constexpr std::string_view kAnswer = R"({{ "<|im_start|>assistant\n" }})";

TEST_F(Chat, RecognisesEachFamily) {
  set_template(R"({# it's ours #}{{ '<|im_start|>system\nDon\'t }} guess.<|im_end|>\n' }})", kTurn, kAnswer);
  expect_frame("<|im_start|>system\nDon't }} guess.<|im_end|>\n<|im_start|>user\n",
               "<|im_end|>\n<|im_start|>assistant\n");

  set_template("", kTurn,
               std::string(kAnswer) +
                   R"({% if enable_thinking is false %}{{ '<think>\n\n</think>\n\n' }}{% endif %})");
  expect_frame("<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n");

  set_template(R"({{ bos_token ~ '<|start_header_id|>system<|end_header_id|>\n\n' }}
                  {{- 'Cutting Knowledge Date: May 1990\n' ~ 'Today Date: ' ~ today ~ '\n\n<|eot_id|>' }})",
               R"('<|start_header_id|>user<|end_header_id|>\n\n' ~ m.content ~ '<|eot_id|>')",
               R"({{ '<|start_header_id|>assistant<|end_header_id|>\n\n' }})");
  expect_frame(
      "<|begin_of_text|><|start_header_id|>system<|end_header_id|>\n\nCutting Knowledge Date: May 1990\n"
      "Today Date: 26 Jul 2024\n\n<|eot_id|><|start_header_id|>user<|end_header_id|>\n\n",
      "<|eot_id|><|start_header_id|>assistant<|end_header_id|>\n\n");

  set_template("", R"('<|user|>\n' ~ m.content ~ '<|end|>\n')", R"({{ '<|assistant|>\n' }})");
  expect_frame("<|user|>\n", "<|end|>\n<|assistant|>\n");
}

TEST_F(Chat, ReadsTheTokenizerConfigOnlyWhenAskedAndKeepsItOutOfTheIdentity) {
  const std::string source =
      R"("{{ '<|im_start|>user\\n' }}{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}")";
  tamper_with_hub = [](const MockRequest&, MockReply& reply) {
    if (reply.status == 404) reply = {404};  // as a mirror does
  };
  for (const std::string& entry :
       {source, R"([{"name": "tools", "template": ""}, {"name": "default", "template": )" + source + "}]"}) {
    empty_the_caches();
    files["tokenizer_config.json"] = R"({"chat_template": )" + entry + "}";
    const inference::ModelIdentity identity = inference::open_model("acme/tiny").identity;
    EXPECT_FALSE(fs::exists(cached("tokenizer_config.json")));
    for (const char* offline : {"0", "1"}) {
      const ScopedEnv variable("HF_HUB_OFFLINE", offline);
      expect_frame("<|im_start|>user\n", "<|im_end|>\n<|im_start|>assistant\n");
    }
    EXPECT_EQ(inference::open_model("acme/tiny").identity, identity);
  }
}

TEST_F(Chat, RefusesWhatItDoesNotKnow) {
  EXPECT_THAT(refusal(), HasSubstr("acme/tiny: has no chat template"));
  files["tokenizer_config.json"] = R"({"chat_template": null})";
  EXPECT_THAT(refusal(), HasSubstr("acme/tiny: has no chat template"));

  for (const char* start :
       {"Be brief.", "{{ bos_token }}", "{{ '<|im_start|>system\nBe ' ~ 'brief.<|im_end|>\n' }}",
        "{% set system_text = 'Be brief.' %}", "{# ", "{{ '"}) {
    set_template(start, kTurn, kAnswer);
    EXPECT_THAT(refusal(), HasSubstr("its chat template is not that of")) << start;
  }
  set_template("", kTurn, R"({{ '<|im_start|>assistant\n<think>\n' }})");
  EXPECT_THAT(refusal(), HasSubstr("its chat template is not that of"));

  serve("llama");
  set_template("", R"('<|user|>\n' ~ m.content ~ '<|end|>\n')", R"({{ '<|assistant|>\n' }})");
  EXPECT_THAT(refusal(), HasSubstr("lacks the token <|user|>"));
}

}  // namespace
}  // namespace turnout::routing

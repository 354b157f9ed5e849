// The parts of the gateway that need no server.
#include <future>
#include <random>

#include "base/utf8.h"
#include "serving/api/refusal.h"
#include "serving/gateway/failover.h"
#include "serving/gateway/pins.h"
#include "serving/gateway/protocols/chat_request.h"
#include "serving/gateway/protocols/reply_reader.h"
#include "serving/gateway/routers.h"
#include "serving/gateway/upstream/headers.h"
#include "serving/gateway/upstream/key_mask.h"
#include "serving/gateway/upstream_body.h"
#include "serving/server/config.h"
#include "serving/server/gateway_config.h"
#include "serving/store/null_store.h"
#include "support/support.h"
#include "support/wait_until.h"

namespace turnout::serving::gateway {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(ChatRequest, FindsTheModelAtTheTopAlone) {
  const std::string body =
      R"({"metadata":{"model":"no"},"n":1e999,"max":18446744073709552000, "mod\u0065l" : "au\"to"  ,"z":"q"})";
  const ChatRequest request = read_chat_request(body, openai_chat());
  EXPECT_EQ(request.model, "au\"to");
  EXPECT_EQ(
      changed_body(body, request.fields, {.model = "big"}),
      R"({"metadata":{"model":"no"},"n":1e999,"max":18446744073709552000, "mod\u0065l" : "big"  ,"z":"q"})");
}

TEST(ChatRequest, ReadsPartsAndTools) {
  const ChatRequest request = read_chat_request(R"({"model":"m","tools":[],"messages":[
      {"role":"system","content":"rules"},
      {"content":[{"text":"one \ud83d","type":"text"},{"type":"image_url","image_url":{"url":"data:x"}},
                  {"type":"text","text":"\ud83d\ude00 \\ud83d"}],"role":"user"},
      {"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]},
      {"role":"tool","tool_call_id":"c","content":"found","novel":["field"]}, 7]})",
                                                openai_chat(), {.parts = true});
  EXPECT_EQ(request.conversation.messages.at(0), (Message{"user", "one \uFFFD\n😀 \\ud83d"}));
  EXPECT_EQ(request.conversation.messages.at(2), (Message{"tool", ""}));
  EXPECT_EQ(request.tool_call, "c");
  EXPECT_TRUE(request.has_images && request.has_tools);
}

TEST(ChatRequest, ReadsTheResponsesApi) {
  const ChatRequest plain = read_chat_request(
      R"({"model":"m","input":"hi","instructions":"be","tools":[],"store":false,"previous_response_id":null})",
      openai_responses(), {.parts = true});
  EXPECT_EQ(plain.conversation, Request("hi"));
  EXPECT_FALSE(plain.is_stored || plain.has_tools || !plain.previous_response.empty());

  const ChatRequest loop =
      read_chat_request(R"({"model":"m","previous_response_id":"r","conversation":{"id":"k"},
      "input":[{"role":"user","content":[{"type":"input_file","file_data":"AAAA"}]},
               {"type":"function_call_output","call_id":"c","output":"7"}]})",
                        openai_responses(), {.parts = true});
  EXPECT_EQ(loop.previous_response + loop.held_conversation + loop.tool_call, "rkc");
  EXPECT_TRUE(loop.has_tools && !loop.has_images);
}

TEST(ChatRequest, NotesImagesAndRedirections) {
  const ChatRequest request = read_chat_request(R"({"model":"m","documents":[{"name":"a b"}],"user":"u1",
      "fallbacks":["x"],"stop":["no no"],"prompt":{"id":"p","variables":{"data":"c d"}},"metadata":{"type":"image"},
      "messages":[{"role":"assistant","audio":null,"images":[],"content":{"result":"e f"}}]})",
                                                openai_chat(), {.parts = true});
  EXPECT_EQ(request.redirection, "fallbacks");
  EXPECT_FALSE(request.has_images);
  for (const std::string turn : {R"({"images":["AAAA"]})", R"({"content":[{"image_url":{"url":"x"}}]})"})
    EXPECT_TRUE(read_chat_request(R"({"model":"m","messages":[)" + turn + "]}", openai_chat()).has_images);
}

TEST(KeyMask, HidesAKeyWhereverItIsCutAndHoldsNothingElse) {
  const std::string text = "ab abac\nabac ab";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    KeyMask mask("abac");
    std::string passed;
    for (std::size_t at = 0; at < text.size(); at += size) passed += mask.pass(text.substr(at, size), false);
    EXPECT_EQ(passed, "ab ****\n**** ");
    EXPECT_EQ(mask.pass("", true), "ab");
  }
}

TEST(ChatRequest, RefusesWhatItCannotRelaySafely) {
  const auto fault = [](const std::string& body) {
    return test::error_of([&] { read_chat_request(body, openai_chat(), {.parts = true}); });
  };
  for (const char* body : {"", "[]", "7", R"({"model":"m")", R"({"model":"m","messages":[{]})"})
    EXPECT_THAT(fault(body), HasSubstr("well-formed")) << body;
  EXPECT_THAT(fault("{\"model\":\"\xff\"}"), HasSubstr("UTF-8"));
  EXPECT_THAT(fault(R"({"model":"m"}{"x":1})"), HasSubstr("goes on after"));
  EXPECT_THAT(fault(R"({"model":"m","Model":"n"})"), HasSubstr("twice"));
  EXPECT_THAT(fault(R"({"model":7})"), HasSubstr("model: is missing"));
  EXPECT_THAT(fault(R"({"model":"m","messages":[],"m\u0065ssages":[]})"),
              HasSubstr("messages: is given twice"));
  EXPECT_THAT(fault(R"({"model":"m","messages":)" + std::string(99, '[') + std::string(99, ']') + "}"),
              HasSubstr("nested"));
}

TEST(ReplyReader, FindsTheSameWhereverTheBytesAreCut) {
  using Kind = ReplyReader::Id::Kind;
  const std::string stream =
      ": a comment with { and \"\n\n"
      R"(data: {"type":"response.created","response":{"output":[{"id":"msg"}],"id":"r\/1","usage":null}})"
      "\r\n\r\n"
      R"(data: {"delta":"\"usage\":{\"input_tokens\":999} \\","item":{"id":"fc","call_id":"c1"}})"
      "\n\n"
      R"(data: {"choices":[{"delta":{"tool_calls":[{"function":{"id":"no"},"id" : "c2"},{"id":"c1"}]}}]})"
      "\n\n"
      R"(data: {"response":{"id":"r/1","usage":{"input_tokens": 120,"details":{"input_tokens":5},)"
      R"("input_tokens_details":{"cached_tokens":100,"cache_write_tokens":8,"output_tokens":1},)"
      R"("output_tokens":34,"output_tokens_details":{"cached_tokens":2}},"metadata":{"usage":{"input_tokens":6}}}})"
      "\n\ndata: [DONE]\n\n";
  for (std::size_t size = 1; size <= stream.size(); ++size) {
    ReplyReader reader(openai_chat(), true);
    std::vector<ReplyReader::Id> ids;
    for (std::size_t at = 0; at < stream.size(); at += size)
      std::ranges::move(reader.read(std::string_view(stream).substr(at, size)), std::back_inserter(ids));
    ASSERT_EQ(ids, (std::vector<ReplyReader::Id>{{Kind::kItem, "msg"},
                                                 {Kind::kReply, "r/1"},
                                                 {Kind::kItem, "fc"},
                                                 {Kind::kCall, "c1"},
                                                 {Kind::kCall, "c2"}}))
        << size;
    ASSERT_EQ(reader.usage(), (Usage{120, 100, 8, 34})) << size;
  }
}

TEST(ReplyReader, CountsTheCacheUnderOtherServersNames) {
  const auto usage = [](const std::string& fields) {
    ReplyReader reader(openai_chat(), false);
    reader.read(R"({"usage":{"prompt_tokens":100,"completion_tokens":2,)" + fields + "}}");
    return reader.usage_or_estimate(0);
  };
  EXPECT_EQ(usage(R"("prompt_cache_hit_tokens":64,"prompt_cache_miss_tokens":36)"), (Usage{100, 64, 0, 2}));
  EXPECT_EQ(usage(R"("prompt_tokens_details":{"cached_tokens":60,"cache_creation_tokens":30},)"
                  R"("cache_read_input_tokens":60,"cache_creation_input_tokens":30)"),
            (Usage{100, 60, 30, 2}));
  EXPECT_EQ(usage(R"("cache_read_input_tokens":60,"prompt_tokens_details":{"cached_tokens":0})"),
            (Usage{100, 60, 0, 2}));
  EXPECT_EQ(usage(R"("cache_read_input_tokens":900,"cache_creation_input_tokens":50)"),
            (Usage{1050, 900, 50, 2}));
  EXPECT_EQ(usage(R"("cache_read_input_tokens":90,"cache_creation_input_tokens":50)"),
            (Usage{150, 90, 50, 2}));
}

TEST(ReplyReader, ReadsIndentedJson) {
  ReplyReader reader(openai_chat(), false);
  EXPECT_EQ(reader
                .read("{\n\n \"usage\": {\n  \"prompt_tokens\": 9,\n  \"completion_tokens\": 2\n },\n"
                      " \"id\":\n\"x\"}")
                .at(0)
                .text,
            "x");
  EXPECT_EQ(reader.usage(), (Usage{9, 0, 0, 2}));
}

TEST(ReplyReader, EstimatesOnlyWhatWasNotReported) {
  ReplyReader reader(openai_chat(), true);
  reader.read(R"(data: {"model":"a long name","choices":[{"delta":{"content":"12345"}}],"usage":null})"
              "\n\n"
              R"(data: {"choices":[{"delta":{"tool_calls":[{"function":{"arguments":"\"78"}}]}}]})"
              "\n\n");
  EXPECT_EQ(reader.usage_or_estimate(41), (Usage{11, 0, 0, 2, true}));
  reader.read(R"(data: {"usage":{"prompt_tokens":7,"completion_tokens":0}})");
  EXPECT_EQ(reader.usage_or_estimate(41), (Usage{7, 0, 0, 2, true}));
  reader.read(R"({"usage":{"completion_tokens":3}})");
  EXPECT_EQ(reader.usage_or_estimate(41), (Usage{7, 0, 0, 3, false}));
}

TEST(GatewayHeaders, KeepCredentialsWithTheirOwners) {
  const std::map<std::string, std::string> callers{
      {"authorization", "Bearer c"},  {"x-api-key", "c"}, {"cookie", "c"},
      {"connection", "X-Hop, close"}, {"x-hop", "1"},     {"x-turnout-key", "k"},
      {"traceparent", "00"},          {"host", "h"}};
  const auto sent = [&](const Upstream& upstream) {
    const HeaderLines lines = headers_for_upstream(callers, upstream);
    return HeaderLines(lines.begin() + 2, lines.end());
  };
  EXPECT_EQ(sent({"u", "", "own"}), (HeaderLines{{"authorization", "Bearer own"}, {"traceparent", "00"}}));
  EXPECT_EQ(sent({"u", ""}), (HeaderLines{{"traceparent", "00"}}));
  EXPECT_EQ(sent({"u", "", "", true}),
            (HeaderLines{{"authorization", "Bearer c"}, {"traceparent", "00"}, {"x-api-key", "c"}}));

  EXPECT_EQ(headers_for_upstream({{"x-api-key", "c"}}, {"u", "", "own"}, {"X-Api-Key", ""}).back().second,
            "own");

  EXPECT_EQ(query_for_upstream("v=a%2Fb#&API-Key=c", {"u", ""}), "?v=a%2Fb%23");

  http::Response response;
  add_upstreams_headers({{"content-type", "a/b"},
                         {"x-echo", "Bearer own"},
                         {"set-cookie", "1"},
                         {"retry-after", "2"},
                         {"access-control-allow-origin", "*"},
                         {"x-turnout-route", "r"}},
                        {"u", "", "own"}, response);
  EXPECT_EQ(response.content_type, "a/b");
  EXPECT_EQ(response.headers, (HeaderLines{{"retry-after", "2"}}));
}

Settings settings_in(const std::string& yaml) {
  const test::TempDir folder;
  folder.write("c.yaml", "gateway:\n" + yaml);
  return completed(read_config(folder / "c.yaml").gateway, {"main", "guard"});
}

constexpr const char* kUpstreams = R"(
  upstreams:
    - {name: cloud, url: "https://a.test/v1/", models: [big, small], images: true, tools: true}
    - {name: local, url: "http://b.test", models: [small, safe], tools: true}
)";

Settings example_settings() {
  return settings_in(std::string(kUpstreams) + R"(
  routes: {maths: big, code: [{upstream: local}, big]}
  default: small
  restrictive:
    - {route: health, to: {upstream: local}}
    - {route: pay, router: guard, to: [{upstream: local, model: safe}, {upstream: cloud, model: vault}]}
)");
}

std::string way(const RoutingContext& context, bool in_shadow = false) {
  try {
    std::string targets;
    const Settings settings = example_settings();
    for (const Target& target :
         in_shadow ? shadow_failover_list(settings, context) : failover_list(settings, context))
      targets += fmt::format("{}/{}:{} ", target.to.upstream, target.to.model,
                             target.only_after ? "too_long" : target.reason);
    return targets;
  } catch (const api::Refusal& refusal) {
    return refusal.code;
  }
}

TEST(FailoverList, GoesToTheRouteAndThenTheDefault) {
  const RouteDetails code{.name = "code", .target = "coder"};
  const RouteDetails child{.name = "algebra", .parent = "maths"};
  const RouteDetails named_like_a_model{.name = "safe"};
  const std::string defaults = "cloud/small:default local/small:default ";
  EXPECT_EQ(way({.model = "auto", .route = &code}), "local/coder:route cloud/big:route " + defaults);
  EXPECT_EQ(way({.model = "auto", .route = &child, .is_judged = true}), "cloud/big:judge " + defaults);
  EXPECT_EQ(way({.model = "auto", .route = &named_like_a_model}), "local/safe:route " + defaults);
  EXPECT_EQ(way({.model = "auto", .candidates = {&code}}), defaults);
  EXPECT_EQ(way({.model = "auto", .has_images = true, .route = &code}),
            "cloud/big:route cloud/small:default ");
  EXPECT_EQ(way({.model = "auto", .route = &code}, true), defaults);
  EXPECT_EQ(way({.model = "small"}), "cloud/small:named local/small:named ");
  EXPECT_EQ(way({.model = "safe", .has_images = true}), "no_able_upstream");
  EXPECT_EQ(way({.model = "other"}), "model_not_found");

  Settings blind = example_settings();
  blind.defaults = {{"local", "safe"}};
  EXPECT_EQ(failover_list(blind,
                          {.model = "auto", .has_images = true, .candidates = {&named_like_a_model, &child}}),
            (std::vector<Target>{{{"cloud", "big"}, "best_guess", "algebra"}}));
  blind.defaults = {};
  const RouteDetails guarded{.name = "maths", .min_confidence = 0.9F};
  EXPECT_EQ(failover_list(blind, {.model = "auto", .candidates = {&guarded, &named_like_a_model}}),
            (std::vector<Target>{{{"local", "safe"}, "best_guess", "safe"}}));
}

TEST(SubjectOf, IsTheLikelyRouteWhateverTheVerdict) {
  Decision decision{std::nullopt, Verdict::kAmbiguous, 0.9F, 0.6F, {{"health", 0.9F}}, 5, false, 6, "v"};
  EXPECT_EQ(subject_of(decision), "health");
  decision.in_scope = 0.2F;
  EXPECT_EQ(subject_of(decision), std::nullopt);
  decision.declined = "health";
  EXPECT_EQ(subject_of(decision), "health");
}

TEST(FailoverList, KeepsSessionAffinity) {
  const Destination big{"cloud", "big"};
  EXPECT_EQ(way({.model = "auto", .affinity = {{Affinity::Kind::kToolLoop, big}}}), "cloud/big:tool_loop ");
  EXPECT_EQ(way({.model = "auto", .affinity = {{Affinity::Kind::kHeldState, big}}}),
            "cloud/big:previous_response cloud/small:too_long ");
  EXPECT_EQ(way({.model = "auto", .affinity = {{Affinity::Kind::kSession, big}}}),
            "cloud/big:pinned cloud/small:default local/small:default ");
  EXPECT_EQ(way({.model = "small", .affinity = {{Affinity::Kind::kHeldState, big}}}), "cloud/small:named ");
  EXPECT_EQ(way({.model = "safe", .affinity = {{Affinity::Kind::kHeldState, big}}}), "held_elsewhere");
  EXPECT_EQ(way({.model = "auto", .unknown_state = "previous_response_id"}), "previous_response_not_found");
  EXPECT_EQ(way({.model = "big", .unknown_state = "previous_response_id"}), "cloud/big:named ");
  // A loop can move to where it is allowed, and what an upstream holds cannot.
  EXPECT_EQ(way({.model = "auto", .affinity = {{Affinity::Kind::kToolLoop, big}}, .confinement = 3}),
            "local/safe:confined ");
  EXPECT_EQ(way({.model = "auto", .affinity = {{Affinity::Kind::kHeldState, big}}, .confinement = 1}),
            "confined");
}

TEST(FailoverList, NeverLeavesWhatEveryMatchPermits) {
  const Settings settings = example_settings();
  const RouteDetails maths{.name = "maths"};
  const std::vector<std::vector<Destination>> permitted{{},
                                                        {{"local", "small"}, {"local", "safe"}},
                                                        {{"local", "safe"}, {"cloud", "vault"}},
                                                        {{"local", "safe"}}};
  int relayed = 0;
  for (unsigned bits = 0; bits < 3 * 4 * 4 * 8; ++bits) {
    RoutingContext context{.model = std::array{"auto", "big", "small", "safe"}[bits >> 3 & 3U],
                           .has_images = (bits & 1U) != 0,
                           .has_tools = (bits & 2U) != 0,
                           .confinement = 1 + (bits >> 7),
                           .route = (bits & 4U) != 0 ? &maths : nullptr,
                           .candidates = {&maths}};
    if (const unsigned affinity = bits >> 5 & 3U; affinity < 3)
      context.affinity = {static_cast<Affinity::Kind>(affinity + affinity / 2), {"cloud", "big"}};
    try {
      for (const Target& target : failover_list(settings, context))
        EXPECT_THAT(permitted[context.confinement], testing::Contains(target.to)) << bits;
      ++relayed;
    } catch (const api::Refusal& refusal) {
      EXPECT_THAT(refusal.code, testing::AnyOf("confined", "no_able_upstream", "held_elsewhere"));
    }
  }
  EXPECT_GT(relayed, 50);
  EXPECT_EQ(way({.model = "auto", .has_unknown_past = true}), "local/safe:confined ");
  EXPECT_EQ(way({.model = "safe", .redirection = "fallbacks", .confinement = 1}), "confined");
  EXPECT_EQ(way({.model = "big", .confinement = 1}, true), "confined");
  EXPECT_EQ(way({.model = "auto", .confinement = 3}, true), "local/safe:confined ");
}

// A database that replicas share, and that can be down. It keeps only pins.
class SharedPins : public test::NullStore {
 public:
  bool is_shared() const override { return true; }
  void pin(std::span<const Pin> pins) override {
    const auto lock = open();
    for (const Pin& one : pins) pins_[one.key] = one;
  }
  std::optional<Pin> pinned(const std::string& key) override {
    const auto lock = open();
    return pins_.contains(key) ? std::optional(pins_[key]) : std::nullopt;
  }

  std::atomic<bool> is_down{false};
  std::atomic<int> refusals{0};

 private:
  std::unique_lock<std::mutex> open() {
    if (!is_down) return std::unique_lock(mutex_);
    ++refusals;
    throw StoreError("it is down");
  }

  std::mutex mutex_;
  std::map<std::string, Pin> pins_;
};

TEST(Pins, ReachOtherReplicasOnceTheStoreIsBack) {
  const Settings settings = example_settings();
  SharedPins store;
  Pins one(settings, store, {});
  Pins other(settings, store, {});
  const auto find = [&] {
    const auto found = std::make_shared<std::promise<Pins::Found>>();
    other.find({{7, false}}, [found](Pins::Found result) { found->set_value(std::move(result)); });
    return found->get_future().get();
  };
  EXPECT_FALSE(find().may_be_stale);
  store.is_down = true;
  one.confine(7, 2);
  test::wait_until([&] { return store.refusals > 0; });
  EXPECT_TRUE(find().may_be_stale);
  store.is_down = false;
  test::wait_until([&] { return find().pins.at(0).has_value(); });
  EXPECT_EQ(find().pins[0]->confinement, 2);
}

TEST(GatewaySettings, NameWhatIsWrong) {
  const auto fault = [](const std::string& yaml) { return test::error_of([&] { settings_in(yaml); }); };
  const std::string two = kUpstreams;
  EXPECT_THAT(fault("  default: m"), HasSubstr("has no upstream"));
  EXPECT_THAT(fault(two + "  default: huge"), HasSubstr("no upstream lists the model 'huge'"));
  EXPECT_THAT(fault(two + "  routes: {a: {upstream: clod}}"),
              HasSubstr("route 'a': there is no upstream 'clod'"));
  EXPECT_THAT(fault(two + "  router: other"), HasSubstr("'other', which is not served"));
  EXPECT_THAT(fault(two + "  restrictive: {route: r, to: small}"), HasSubstr("name the upstream"));
  EXPECT_THAT(fault(two + "  restrictive: {route: r}"), HasSubstr("c.yaml:6: 'restrictive' needs"));
  EXPECT_THAT(fault(two + "  restrictive: {patterns: {a: '(b'}}"),
              HasSubstr("'a' must be a regular expression"));
  EXPECT_THAT(fault(two + "  restrictive: {allow: pictures}"), HasSubstr("must be images or"));
  EXPECT_THAT(fault(two + "  restrictive: {languages: german}"), HasSubstr("two-letter code"));
  EXPECT_THAT(fault("  upstreams: {name: u, url: 'http://h', key_env: sk-secret}"),
              AllOf(HasSubstr("is not set"), Not(HasSubstr("sk-secret"))));
  for (const std::string file : {"c.yaml", "."}) {
    EXPECT_THAT(fault("  upstreams: {name: u, url: 'https://h', ca_file: " + file + "}"),
                HasSubstr("'ca_file' must name a file of certificates"));
  }
  for (const char* url :
       {"h:8000", "ftp://h", "http://u:secret@h", "http://h?secret", "http://h/chat/completions"}) {
    EXPECT_THAT(test::error_of([&] { lone_upstream(url); }),
                AllOf(HasSubstr("base URL"), Not(HasSubstr("secret"))))
        << url;
  }
  EXPECT_EQ(example_settings().upstreams[0].url, "https://a.test/v1");
}

}  // namespace
}  // namespace turnout::serving::gateway

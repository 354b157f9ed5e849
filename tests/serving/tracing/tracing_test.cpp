// tests/gateway/test_tracing.py reads the spans with OpenTelemetry's own decoder.
#include <atomic>
#include <list>
#include <set>

#include "serving/tracing/tracer.h"
#include "support/mock_server.h"
#include "support/wait_until.h"

namespace turnout::serving::tracing {
namespace {

using namespace std::chrono_literals;
using test::MockReply;
using test::MockRequest;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;

const std::string parent_ids = "0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331";

Context parent_of(const std::string& traceparent) {
  return context_of({{"traceparent", traceparent}});
}

TEST(TraceContext, ReadsAndWritesATraceparent) {
  EXPECT_EQ(traceparent_of(parent_of("00-" + parent_ids + "-01")), "00-" + parent_ids + "-01");
  EXPECT_TRUE(parent_of(" 00-" + parent_ids + "-01\t").is_sampled());
  EXPECT_FALSE(parent_of("00-" + parent_ids + "-02").is_sampled());
  // A later version is read as far as it is known, and flags that are not known are cleared.
  EXPECT_EQ(traceparent_of(parent_of("cc-" + parent_ids + "-ff-more")), "00-" + parent_ids + "-03");
}

TEST(TraceContext, TakesNoMalformedTraceparent) {
  const std::string whole = "00-" + parent_ids + "-01";
  const std::vector<std::string> malformed{"",
                                           "00",
                                           "00-" + parent_ids,
                                           "00-" + parent_ids + "-",
                                           "00-" + parent_ids + "-1",
                                           whole + "-",
                                           whole + "-more",
                                           whole + "0",
                                           whole + ", " + whole,
                                           "ff-" + parent_ids + "-01",
                                           "0-" + parent_ids + "-01",
                                           "0x-" + parent_ids + "-01",
                                           "cc-" + parent_ids + "-01.more",
                                           "cc-" + parent_ids + "-01-a, " + whole,
                                           "00-0AF7651916CD43DD8448EB211C80319C-b7ad6b7169203331-01",
                                           "00-00000000000000000000000000000000-b7ad6b7169203331-01",
                                           "00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01"};
  for (const std::string& text : malformed) {
    const Context context = context_of({{"traceparent", text}, {"tracestate", "a=b"}});
    EXPECT_FALSE(context.is_valid() || context.is_sampled() || context.is_remote) << text;
    EXPECT_EQ(context.tracestate, "");
  }
}

TEST(TraceContext, KeepsOnlyAWellFormedTracestate) {
  const auto kept = [](const std::string& state) {
    return context_of({{"traceparent", "00-" + parent_ids + "-01"}, {"tracestate", state}}).tracestate;
  };
  EXPECT_EQ(kept("a=1 ,, 2t@v=x y"), "a=1,2t@v=x y");
  for (const char* state : {"a", "a=", "A=1", "a=1,b=2=3", "a=1,a=2", "a=é", "@a=1"})
    EXPECT_EQ(kept(state), "");
  std::string many = "k=1";
  for (int i = 1; i < 32; ++i) many += ",k" + std::to_string(i) + "=1";
  EXPECT_EQ(kept(many), many);
  EXPECT_EQ(kept(many + ",z=1"), "");
  const std::string value(250, 'v');
  EXPECT_EQ(kept("a=" + value + ",b=" + value + ",c=" + value + ",d=1"),
            "a=" + value + ",b=" + value + ",d=1");
}

TEST(TraceContext, ReplacesTheCallersHeaders) {
  HeaderLines headers{{"traceparent", "theirs"}, {"tracestate", "theirs"}, {"other", "1"}};
  propagate({}, headers);
  EXPECT_EQ(headers.size(), 3);
  propagate(parent_of("00-" + parent_ids + "-00"), headers);
  EXPECT_THAT(headers, ElementsAre(Pair("other", "1"), Pair("traceparent", "00-" + parent_ids + "-00")));
}

class Tracing : public testing::Test {
 protected:
  void start(Settings settings = {}) {
    if (settings.url.empty()) settings.url = collector_.url() + "/v1/traces";
    settings.backoff = 1ms;
    tracer_.emplace(std::move(settings), [this](const std::string& line) { log_ += line + "\n"; });
  }

  Span span(const Context& parent = {}) { return tracer_->start("work", Kind::kServer, parent); }

  std::atomic<bool> is_asked_ = false;
  std::function<MockReply()> reply_ = [] { return MockReply(); };
  test::MockServer collector_{[this](const MockRequest& /*request*/) { return reply_(); }};
  std::string log_;
  std::optional<Tracer> tracer_;
};

TEST_F(Tracing, DoesNothingWhileItIsOff) {
  const Tracer off;
  Span idle = off.start("work", Kind::kServer, parent_of("00-" + parent_ids + "-01"));
  idle.set("a", 1);
  idle.fail("b");
  EXPECT_FALSE(off.is_on() || idle.is_recording() || idle.context().is_valid());
}

TEST_F(Tracing, SendsFullBatchesAtOnceAndTheRestWhenItStops) {
  start({.headers = {{"x-key", "secret"}}, .batch_spans = 2, .delay = 1h, .flush = 1h});
  for (int i = 0; i < 5; ++i) span();
  test::wait_until([&] { return tracer_->exported() == 4; });
  Span late = span();
  tracer_->stop();
  EXPECT_EQ(tracer_->exported(), 5);
  const std::vector<MockRequest> requests = collector_.take_requests();
  ASSERT_EQ(requests.size(), 3);
  EXPECT_EQ(requests[0].method + " " + requests[0].target, "POST /v1/traces");
  EXPECT_EQ(requests[0].header("content-type"), "application/x-protobuf");
  EXPECT_EQ(requests[0].header("x-key"), "secret");
  tracer_.reset();
  late.end();
  EXPECT_THAT(collector_.take_requests(), IsEmpty());
}

TEST_F(Tracing, EndsASpanOnceAndKeepsItsValuesInBounds) {
  start({.delay = 1h, .flush = 1h});
  Span first = span();
  first.set("key", "earlier");
  first.set("key", "\xFF" + std::string(1000, 'a'));
  set_server(first, "https://user:password@[::1]/v1");
  Span moved = std::move(first);
  moved = span();
  moved.end();
  moved.end();
  moved.set("late", true);
  tracer_->stop();
  EXPECT_EQ(tracer_->exported(), 2);
  const std::string body = collector_.take_requests().at(0).body;
  EXPECT_THAT(body, HasSubstr("\uFFFD" + std::string(kMaxTextBytes - 1, 'a')));
  EXPECT_THAT(body, HasSubstr("\x03::1"));
  for (const std::string& absent : {std::string(kMaxTextBytes, 'a'), {"earlier"}, {"late"}, {"password"}})
    EXPECT_THAT(body, Not(HasSubstr(absent)));
}

TEST_F(Tracing, FollowsTheCallersChoiceUnlessToldOtherwise) {
  const Context sampled = parent_of("00-" + parent_ids + "-01");
  const Context unsampled = parent_of("00-" + parent_ids + "-00");
  start({.sample = 0});
  EXPECT_FALSE(span().is_recording());
  EXPECT_TRUE(span(sampled).is_recording());
  start({.sample = 0, .is_parent_based = false});
  const Context passed_on = span(sampled).context();
  EXPECT_TRUE(passed_on.is_valid() && !passed_on.is_sampled());
  EXPECT_EQ(passed_on.trace_id, sampled.trace_id);
  EXPECT_NE(passed_on.span_id, sampled.span_id);
  start();
  EXPECT_FALSE(span(unsampled).is_recording());
  start({.is_parent_based = false});
  EXPECT_TRUE(span(unsampled).is_recording());
}

TEST_F(Tracing, SamplesAShareOfWholeTraces) {
  start({.sample = 0.25});
  int recorded = 0;
  std::set<TraceId> traces;
  for (int i = 0; i < 4000; ++i) {
    const Span root = span();
    traces.insert(root.context().trace_id);
    recorded += root.is_recording() ? 1 : 0;
    ASSERT_EQ(span(root.context()).is_recording(), root.is_recording());
  }
  EXPECT_EQ(traces.size(), 4000);
  EXPECT_NEAR(recorded, 1000, 200);  // over seven standard deviations
}

TEST_F(Tracing, RetriesWhatMaySucceedLater) {
  reply_ = [calls = 0]() mutable { return MockReply{.status = ++calls < 3 ? 503 : 200}; };
  start({.delay = 0ms});
  span();
  test::wait_until([&] { return tracer_->exported() == 1; });
  EXPECT_EQ(collector_.take_requests().size(), 3);
}

TEST_F(Tracing, CountsRefusalsAndLogsThemOnceWithoutTheKey) {
  reply_ = [] { return MockReply{.status = 401, .body = "bad key: secret"}; };
  start({.url = collector_.url() + "/?secret", .headers = {{"x-key", "secret"}}, .batch_spans = 1});
  for (int i = 0; i < 3; ++i) span();
  test::wait_until([&] { return tracer_->dropped() == 3; });
  tracer_->stop();
  EXPECT_EQ(collector_.take_requests().size(), 3);
  EXPECT_EQ(log_, "tracing: spans go to " + collector_.url() + "\ntracing: spans for " + collector_.url() +
                      " are dropped, 1 so far: it answers with status 401\n");
}

TEST_F(Tracing, CountsSpansThatAreRejected) {
  reply_ = [] { return MockReply{.body = "\x0A\x02\x08\x02"}; };
  start({.batch_spans = 3, .delay = 1h});
  for (int i = 0; i < 3; ++i) span();
  test::wait_until([&] { return tracer_->dropped() == 2; });
  EXPECT_EQ(tracer_->exported(), 1);
  for (const char* other : {"", "{}", R"({"partialSuccess":{}})", "\x0A\x7F"})
    EXPECT_EQ(rejected_spans(other), 0);
}

TEST_F(Tracing, GivesUpOnACollectorThatIsDown) {
  const test::LoopbackPort closed;
  start({.url = closed.url(), .delay = 0ms});
  span();
  test::wait_until([&] { return tracer_->dropped() == 1; });
  tracer_->stop();
  EXPECT_THAT(log_, HasSubstr("are dropped"));
}

TEST_F(Tracing, NeverWaitsForACollectorThatHangs) {
  reply_ = [&] {
    is_asked_ = true;
    return MockReply{.silent = true};
  };
  start({.queue_spans = 10, .batch_spans = 1, .timeout = 24h, .flush = 10ms});
  span();
  test::wait_until([&] { return is_asked_.load(); });
  for (int i = 0; i < 100; ++i) span();
  EXPECT_EQ(tracer_->dropped(), 90);
  tracer_->stop();
  EXPECT_EQ(tracer_->dropped(), 101);
}

// The names lack "OTEL_".
Settings under(const std::map<std::string, std::string>& variables, Settings given = {}) {
  std::list<test::ScopedEnv> scopes;
  for (const std::string name : {"SDK_DISABLED", "TRACES_EXPORTER", "TRACES_SAMPLER", "TRACES_SAMPLER_ARG",
                                 "SERVICE_NAME", "RESOURCE_ATTRIBUTES"})
    scopes.emplace_front("OTEL_" + name, std::nullopt);
  for (const std::string name : {"ENDPOINT", "HEADERS", "PROTOCOL", "CERTIFICATE"}) {
    scopes.emplace_front("OTEL_EXPORTER_OTLP_" + name, std::nullopt);
    scopes.emplace_front("OTEL_EXPORTER_OTLP_TRACES_" + name, std::nullopt);
  }
  for (const auto& [name, value] : variables) scopes.emplace_front("OTEL_" + name, value);
  Settings settings = with_environment(std::move(given));
  while (!scopes.empty()) scopes.pop_front();  // the latest first
  return settings;
}

const std::pair<std::string, std::string> endpoint_variable{"EXPORTER_OTLP_ENDPOINT",
                                                            "http://127.0.0.1:1/base"};

TEST(TracingVariables, NameTheCollector) {
  EXPECT_EQ(under({{"SERVICE_NAME", "other"}}).url, "");
  EXPECT_EQ(under({endpoint_variable}).url, "http://127.0.0.1:1/base/v1/traces");
  EXPECT_EQ(under({{endpoint_variable.first, "http://127.0.0.1:1/?a"}}).url,
            "http://127.0.0.1:1/v1/traces?a");
  const Settings own = under({endpoint_variable,
                              {"EXPORTER_OTLP_TRACES_ENDPOINT", "http://127.0.0.1:2"},
                              {"EXPORTER_OTLP_PROTOCOL", "grpc"},
                              {"EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"},
                              {"EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a+b==, x = 1"},
                              {"TRACES_EXPORTER", "console,otlp"},
                              {"TRACES_SAMPLER", "traceidratio"},
                              {"TRACES_SAMPLER_ARG", "0.5"},
                              {"SERVICE_NAME", "edge"},
                              {"RESOURCE_ATTRIBUTES", "service.name=other,team=a%2Cb"}});
  EXPECT_EQ(own.url, "http://127.0.0.1:2");
  EXPECT_THAT(own.headers, ElementsAre(Pair("authorization", "Basic a+b=="), Pair("x", "1")));
  EXPECT_THAT(own.resource, ElementsAre(Pair("service.name", "edge"), Pair("team", "a,b")));
  EXPECT_EQ(own.sample, 0.5);
  EXPECT_EQ(own.is_parent_based, false);
  EXPECT_THAT(own.notes, IsEmpty());
}

TEST(TracingVariables, YieldToTheConfiguration) {
  const Settings settings = under({endpoint_variable,
                                   {"EXPORTER_OTLP_HEADERS", "key=secret"},
                                   {"TRACES_SAMPLER", "parentbased_always_off"}},
                                  {.url = "http://127.0.0.1:2", .sample = 0.1});
  EXPECT_EQ(settings.url, "http://127.0.0.1:2/v1/traces");
  EXPECT_THAT(settings.headers, IsEmpty());
  EXPECT_EQ(settings.sample, 0.1);
  EXPECT_EQ(under({}, {.url = "http://127.0.0.1:2/own"}).url, "http://127.0.0.1:2/own");
  EXPECT_EQ(under({endpoint_variable}, {.is_enabled = false}).url, "");
}

TEST(TracingVariables, CanSwitchItOff) {
  EXPECT_EQ(under({endpoint_variable, {"TRACES_EXPORTER", "none"}}).url, "");
  const Settings settings = under({{"SDK_DISABLED", "TRUE"}}, {.url = "http://127.0.0.1:2"});
  EXPECT_EQ(settings.url, "");
  EXPECT_THAT(settings.notes, ElementsAre("it is off: OTEL_SDK_DISABLED is true"));
}

TEST(TracingVariables, ThatMakeNoSenseAreOnlyNoted) {
  for (const auto& [name, value, stays_on] : std::vector<std::tuple<std::string, std::string, bool>>{
           {"EXPORTER_OTLP_PROTOCOL", "grpc", false},
           {"EXPORTER_OTLP_TRACES_ENDPOINT", "secret:4317", false},
           {"TRACES_EXPORTER", "zipkin", false},
           {"EXPORTER_OTLP_PROTOCOL", "http/json", true},
           {"EXPORTER_OTLP_HEADERS", "Bearer secret", true},
           {"EXPORTER_OTLP_HEADERS", "a=secret%0D%0Ab: c", true},
           {"RESOURCE_ATTRIBUTES", "=secret", true},
           {"TRACES_SAMPLER", "xray", true},
           {"TRACES_SAMPLER_ARG", "nan", true}}) {
    const Settings settings = under({endpoint_variable, {name, value}, {"TRACES_SAMPLER", "traceidratio"}});
    EXPECT_EQ(!settings.url.empty(), stays_on) << name;
    EXPECT_THAT(settings.headers, IsEmpty());
    EXPECT_THAT(settings.notes, ElementsAre(AllOf(HasSubstr("OTEL_" + name), Not(HasSubstr("secret")))));
  }
}

}  // namespace
}  // namespace turnout::serving::tracing

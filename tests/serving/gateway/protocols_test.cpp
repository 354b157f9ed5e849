// How each protocol's requests and replies are read, and how a body is changed.
#include <fmt/core.h>

#include <random>

#include "base/json.h"
#include "serving/gateway/protocols/reply_reader.h"
#include "serving/gateway/upstream/error_causes.h"
#include "serving/gateway/upstream_body.h"
#include "support/support.h"

namespace turnout::serving::gateway {
namespace {

using testing::ElementsAre;

std::string with_messages(const std::string& turns) {
  return R"({"model":"auto","messages":[)" + turns + "]}";
}

std::string with_input(const std::string& items) {
  return R"({"model":"auto","input":[)" + items + "]}";
}

std::vector<MadeItem::Kind> kinds_of(const ChatRequest& request) {
  std::vector<MadeItem::Kind> kinds(request.items.size());
  std::ranges::transform(request.items, kinds.begin(), &MadeItem::kind);
  return kinds;
}

std::string without_thoughts(const std::string& body, const Protocol& protocol) {
  const ChatRequest request = read_chat_request(body, protocol);
  BodyChanges changes;
  for (const MadeItem& item : request.items) {
    if (item.is_thought()) changes.thoughts.push_back(item.at);
  }
  return changed_body(body, request.fields, changes);
}

std::vector<std::string> unread_in(const std::string& body, const Protocol& protocol) {
  std::vector<std::string> unread;
  for (const screen::Part& part : read_chat_request(body, protocol, {.parts = true}).parts) {
    if (part.unread) unread.emplace_back(name_of(*part.unread));
  }
  return unread;
}

TEST(Messages, TextBesideAToolsResultIsTheAgentsUnlessTheUserBrokeIn) {
  const std::string start = R"({"role":"user","content":[{"type":"text","text":"fix it"}]},
      {"role":"assistant","content":[{"type":"tool_use","id":"t","name":"f","input":{"image":"a","type":"image"}}]},
      {"role":"user","content":[{"type":"tool_result","tool_use_id":"t","content":[{"type":"text","text":"no"}]},)";
  const ChatRequest loop = read_chat_request(
      with_messages(start + R"({"type":"text","text":"a skill"}]},{"role":"system","content":"more"})"),
      anthropic_messages());
  EXPECT_THAT(loop.conversation.messages,
              ElementsAre(Message{"user", "fix it"}, Message{"assistant", ""}, Message{"tool", ""}));
  EXPECT_EQ(loop.tool_call, "t");
  EXPECT_FALSE(loop.has_images);
  const ChatRequest broken = read_chat_request(
      with_messages(
          start +
          R"({"type":"text","text":"[Request interrupted by user]"},{"type":"text","text":"stop"}]})"),
      anthropic_messages());
  EXPECT_EQ(broken.conversation.messages.back(), (Message{"user", "stop"}));
}

TEST(Messages, KnowsTheSessionAndTheThread) {
  const auto read = [](const std::string& fields) {
    return read_chat_request(R"({"model":"m",)" + fields + "}", anthropic_messages());
  };
  EXPECT_EQ(read(R"("metadata":{"user_id":"{\"device_id\":\"d\",\"session_id\":\"s\"}"})").session, "s");
  EXPECT_EQ(read(R"("metadata":{"user_id":"user_1_account__session_s"})").session, "s");
  for (const char* user : {R"("ann")", R"("{")", R"("{\"session_id\":7}")", "7"})
    EXPECT_EQ(read(fmt::format(R"("metadata":{{"user_id":{}}})", user)).session, "") << user;
  const ChatRequest thread = read(R"("thread":{"type":"continue","previous_message_id":"p"})");
  EXPECT_TRUE(thread.is_stored && thread.previous_response == "p");
}

TEST(Notices, LeaveOnlyWhatTheUserWrote) {
  const auto turns = [](const std::string& parts) {
    return read_chat_request(with_input(R"({"role":"user","content":[)" + parts + "]}"), openai_responses())
        .conversation.messages;
  };
  EXPECT_THAT(turns(R"({"text":"You are performing a CONTEXT CHECKPOINT COMPACTION."})"), ElementsAre());
  EXPECT_THAT(turns(R"({"text":"<command-name>/a</command-name><command-args>b c</command-args>"},
                       {"text":"Base directory for this skill: /d"})"),
              ElementsAre(Message{"user", "b c"}));
  EXPECT_THAT(turns(R"({"text":"<image name=1>"},{"type":"input_image"},{"text":"</image>"},
                       {"text":"# Context from my IDE setup:\nx\n## My request for Codex:\nwhy"})"),
              ElementsAre(Message{"user", "why"}));
}

TEST(Responses, KnowsItemsByTheirTypes) {
  using Kind = MadeItem::Kind;
  const ChatRequest request = read_chat_request(with_input(R"(
      {"type":"additional_tools","role":"developer","tools":[{"type":"image_generation"},
        {"type":"function","parameters":{"properties":{"image":{"description":"a"},"image_size":{}}}}]},
      {"type":"message","role":"user","id":"own","content":"hi","metadata":{"signature":"Ann"}},
      {"type":"reasoning","id":"a","content":null,"encrypted_content":"x"}, {"type":"reasoning","id":"b"},
      {"type":"reasoning","id":"c","content":[{"type":"reasoning_text","text":"so"}]},
      {"type":"compaction","encrypted_content":"y"}, {"type":"item_reference","id":"d"}, {"id":"e"},
      {"type":"mcp_approval_response","approval_request_id":"f"}, {"type":"tool_search_output","call_id":"g"})"),
                                                openai_responses());
  EXPECT_THAT(kinds_of(request), ElementsAre(Kind::kSealedThought, Kind::kSealedThought, Kind::kPlainThought,
                                             Kind::kSealedContent, Kind::kSealedContent, Kind::kSealedContent,
                                             Kind::kReadable, Kind::kReadable));
  EXPECT_EQ(request.items[0].hash, item_hash("x"));
  EXPECT_TRUE(request.has_tools && !request.has_images);
  EXPECT_EQ(request.tool_call, "g");
}

TEST(Responses, TakesOnlyAUuidForASession) {
  const auto session = [](const std::string& key) {
    return read_chat_request(R"({"prompt_cache_key":")" + key + "\"}", openai_responses()).session;
  };
  EXPECT_EQ(session("support-bot-v2"), "");
  EXPECT_EQ(session("0199a213-81c0-7800-8aa1-bbab2a035a53"), "0199a213-81c0-7800-8aa1-bbab2a035a53");
  // An upstream that ignores case would read a model that the gateway has not seen.
  EXPECT_THAT(test::error_of([] { read_chat_request(R"({"Model":"big"})", openai_responses()); }),
              testing::HasSubstr("model: is missing"));
}

TEST(Screening, ReadsNoCiphertextAndNoTokenIds) {
  const std::string bytes(400, 'A');
  EXPECT_THAT(unread_in(with_messages(fmt::format(R"({{"role":"assistant","content":[
      {{"data":"{0}","type":"redacted_thinking"}}, {{"type":"thinking","thinking":"","signature":"{0}"}},
      {{"type":"tool_use","input":{{"data":"word","image":"a.png","type":"file"}}}}]}})",
                                                  bytes)),
                        anthropic_messages()),
              ElementsAre());
  EXPECT_THAT(unread_in(with_messages(R"({"role":"user","content":[{"type":"tool_result","content":[
      {"type":"image","source":{"type":"url","url":"https://a.test/b"}}]}]})"),
                        anthropic_messages()),
              ElementsAre("images"));
  for (const std::string& body :
       {with_input(
            fmt::format(R"({{"role":"tool","content":{{"signature":"data:image/png;base64,{}"}}}})", bytes)),
        fmt::format(R"({{"prompt":{{"variables":{{"encrypted_content":"data:image/png;base64,{}"}}}}}})",
                    bytes)}) {
    const ChatRequest request = read_chat_request(body, openai_responses(), {.parts = true});
    EXPECT_THAT(request.parts,
                testing::Contains(testing::Field(&screen::Part::text, testing::HasSubstr(bytes))));
  }
  EXPECT_THAT(unread_in(with_input("[17, 4096], [5]"), openai_embeddings()), ElementsAre("media"));
  EXPECT_THAT(unread_in(R"({"model":"m","prompt":[1,2]})", openai_completions()), ElementsAre("media"));
  EXPECT_THAT(unread_in(with_input(R"({"role":"user","content":"a","index":3})"), openai_responses()),
              ElementsAre());
}

TEST(Tokens, LeaveOutOnlyWhatIsEncoded) {
  const auto tokens = [](const std::string& start, const std::string& unit) {
    std::string text = start;
    while (text.size() < 4000) text += unit;
    return read_chat_request(with_messages(R"({"role":"tool","content":")" + text + "\"}"), openai_chat())
        .estimated_tokens();
  };
  for (const char* unit : {"src/a_b.c\\n", "1,2;3,", "word "}) EXPECT_GT(tokens("", unit), 1000) << unit;
  for (const char* start : {"", "data:image/png;base64,"}) EXPECT_LT(tokens(start, "Ab+\\/"), 20) << start;
}

TEST(Limits, CountPartsHoweverTheyAreWritten) {
  std::string members;
  for (std::size_t i = 0; i <= 8 * kMaxMessages; ++i) members += R"("text":{},)";
  EXPECT_THAT(
      test::error_of([&] { read_chat_request(with_messages("{" + members + R"("a":1})"), openai_chat()); }),
      testing::HasSubstr("parts of messages"));
}

TEST(SavedBodies, AreKnownByTheFieldsAtTheirTop) {
  EXPECT_EQ(protocol_of_body(R"({"model":"m","input":"a","tools":[{"messages":1}]})"), &openai_responses());
  EXPECT_EQ(protocol_of_body(R"({"model":"m","system":"s","messages":[]})"), &anthropic_messages());
  EXPECT_EQ(protocol_of_body(R"({"model":"m","messages":[{"role":"system"}]})"), &openai_chat());
  EXPECT_EQ(protocol_of_body(R"({"model":"m","car":{"input":1}})"), nullptr);
}

TEST(BodyChanges, MergeIntoAnObjectWithHalfASurrogatePair) {
  const std::string body = R"({"a":{"b":"\ud83d"}})";
  EXPECT_EQ(changed_body(body, read_chat_request(body, openai_responses()).fields,
                         {.parameters = R"({"a":{"c":1}})"}),
            "{\"a\":{\"b\":\"\uFFFD\",\"c\":1}}");
}

TEST(BodyChanges, CutThoughtsAndLeaveTheRestAsItCame) {
  const std::string text = R"({"type":"text", "text":"a]\"}"})";
  const std::string thought = R"({"type":"thinking","thinking":"}\\","signature":"s"})";
  const auto by_model = [](const std::string& parts) {
    return R"({"role":"assistant","content":[)" + parts + "]}";
  };
  EXPECT_EQ(without_thoughts(with_messages(by_model(thought + "," + text + " , " + thought) + "," +
                                           by_model(thought + R"(,{"type":"thinking","signature":""})")),
                             anthropic_messages()),
            with_messages(by_model(text + " ")));
  EXPECT_EQ(
      without_thoughts(with_messages(R"({"tool_calls":[{"id":"c","google":{"thought_signature" : "s"}}]})"),
                       openai_chat()),
      with_messages(R"({"tool_calls":[{"id":"c","google":{}}]})"));
}

// The plain twin is a parser's own merge patch and erase.
TEST(BodyChanges, AgreeWithAParser) {
  std::mt19937 random(23);
  const auto chance = [&] { return random() % 2 == 0; };
  const auto value = [&] {
    const std::array values{Json(1.5),
                            Json("a\\\",]}"),
                            Json::array({1, "]"}),
                            Json{{"x", 1}, {"y", {{"z", 2}}}},
                            Json{{"x", nullptr}},
                            Json(true),
                            Json()};
    return values.at(random() % values.size());
  };
  for (int round = 0; round < 500; ++round) {
    Json body = Json::object();
    Json patch = Json::object();
    for (const char* name : {"a", "b", "z"}) {
      if (chance()) body[name] = value();
      if (chance()) patch[name] = value();
    }
    for (int tool = 0; random() % 4 != 0; ++tool)
      body["tools"].push_back({{"name", std::to_string(tool)}, {"more", value()}});
    const std::string text = body.dump(chance() ? 1 : -1);
    const ChatRequest request = read_chat_request(text, openai_responses(), {.tools = true});
    BodyChanges changes{chance() ? "m" : "", patch.dump()};
    for (std::size_t tool = request.tools.size(); tool-- > 0;) {
      if (chance()) continue;
      changes.tools.push_back(request.tools[tool].at);
      body["tools"].erase(tool);
    }
    if (!changes.model.empty()) patch["model"] = "m";
    body.merge_patch(patch);
    ASSERT_EQ(Json::parse(changed_body(text, request.fields, changes)), body) << text << patch;
  }
}

TEST(Tools, AreOptionalOnlyIfTheClientRunsAndDefinesThem) {
  const ChatRequest request = read_chat_request(R"({"model":"m","tools":[
      {"name":"flat","description":"d"}, {"type":"function","function":{"name":"nested"}},
      {"type":"namespace","name":"group","tools":[{"name":"inner"}]}, {"type":"web_search"},
      {"type":"bash_20250124","name":"bash"}, {"name":"late","defer_loading":true},
      {"name":"last","cache_control":{"type":"ephemeral"}}],
      "tool_choice":{"type":"allowed_tools","tools":[{"function":{"name":"chosen"}}]},
      "input":[{"type":"function_call","namespace":"group","name":"inner"}]})",
                                                openai_responses(), {.tools = true});
  std::vector<RequestRoute> routes(request.tools.size());
  std::ranges::transform(request.tools, routes.begin(), &OptionalTool::route);
  EXPECT_THAT(routes, ElementsAre(RequestRoute{"flat", "d"}, RequestRoute{"nested"}, RequestRoute{"group"}));
  EXPECT_THAT(request.named_tools, ElementsAre("chosen", "group", "inner"));
}

TEST(MessagesReply, GivesIdsSealsAndAllInputWhereverItIsCut) {
  using Kind = ReplyReader::Id::Kind;
  const std::string start =
      R"(data: {"message":{"id":"m","usage":{"input_tokens":900,"cache_read_input_tokens":80,)"
      R"("cache_creation_input_tokens":20,"output_tokens":1}}})"
      "\n\n"
      R"(data: {"delta":{"type":"signature_delta","signature":"a\/b\u002Bc\u003d"}})"
      "\n\n"
      R"(data: {"content_block":{"id":"t","input":{"content":{"id":"no"},"signature":"no"}}})"
      "\n\n"
      R"(data: {"delta":{"text":"1234"}})"
      "\n\n";
  const std::string stream = start + R"(data: {"usage":{"input_tokens":0,"output_tokens":34}})";
  for (std::size_t size = 1; size <= stream.size(); ++size) {
    ReplyReader reader(anthropic_messages(), true);
    std::vector<ReplyReader::Id> ids;
    for (std::size_t at = 0; at < stream.size(); at += size)
      std::ranges::move(reader.read(std::string_view(stream).substr(at, size)), std::back_inserter(ids));
    ASSERT_EQ(ids, (std::vector<ReplyReader::Id>{
                       {Kind::kReply, "m"}, {Kind::kItem, "a/b+c="}, {Kind::kCall, "t"}}));
    ASSERT_EQ(reader.usage_or_estimate(0), (Usage{1000, 80, 20, 34}));
  }
  ReplyReader broken_off(anthropic_messages(), true);
  broken_off.read(start);
  EXPECT_TRUE(broken_off.usage_or_estimate(0).is_estimated);
}

TEST(TooLong, IsKnownInTheWordsOfEachServer) {
  for (const char* words :
       {"prompt is too long: 213462 tokens > 200000 maximum",
        "input length and `max_tokens` exceed context limit", R"("code":"context_length_exceeded")",
        "Your input exceeds the context window of this model",
        "is longer than the maximum model length of 4096", "exceed_context_size_error",
        "litellm.ContextWindowExceededError", "The input token count (9) exceeds the maximum",
        "Input is too long for requested model", "`inputs` tokens + `max_new_tokens` must be <= 4096",
        "This model's maximum prompt length is 8",
        "Please reduce the length of the messages or completion"}) {
    EXPECT_TRUE(says_too_long(400, words)) << words;
    EXPECT_FALSE(says_too_long(200, words) || says_too_long(403, words)) << words;
  }
  for (const char* words :
       {"temperature is too high", "context_management: Extra inputs are not permitted",
        "Invalid 'input[3].id': string too long", "Unknown parameter: 'search_context_size'",
        "Rate limit reached for tokens", R"({"msg":"Field required","input":"my prompt is too long"})",
        "no context window is set"})
    EXPECT_FALSE(says_too_long(400, words)) << words;
  EXPECT_TRUE(stream_says_too_long(R"({"error":{"code": "context_length_exceeded"}})"));
  EXPECT_FALSE(stream_says_too_long(R"({"delta":"\"code\":\"context_length_exceeded\""})"));
}

}  // namespace
}  // namespace turnout::serving::gateway

// What screening is given of a request's body.
#include <fmt/core.h>

#include "serving/gateway/protocols/chat_request.h"
#include "serving/gateway/settings.h"
#include "support/support.h"

namespace turnout::serving::gateway {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Each as "place=text", or as "place!check".
std::vector<std::string> parts_in(const std::string& fields) {
  std::vector<std::string> parts;
  for (const screen::Part& part :
       read_chat_request(R"({"model":"auto",)" + fields + "}", openai_chat(), {.parts = true}).parts)
    parts.push_back(part.place + (part.unread ? "!" + std::string(name_of(*part.unread)) : "=" + part.text));
  return parts;
}

std::vector<std::string> parts_of_content(const std::string& part) {
  return parts_in(R"("messages":[{"role":"user","content":[)" + part + "]}]");
}

TEST(RequestParts, AreEveryStringKeyAndNumberInPlacesWithoutTheUsersWords) {
  EXPECT_THAT(
      parts_in(R"("stop":["a b"],"temperature":0.5,"ann's pay":{"her card":4111111111111111,"why":"c d"},
      "tools":[{"type":"function","function":{"name":"f","description":"e f","parameters":{"properties":{"image":{}}}}}],
      "messages":[{"role":"g h","content":"one"},{"role":"tool","tool_call_id":"c1","content":"i j"}])"),
      ElementsAre("stop[0]=a b", "*.*=c d", "*=ann's pay\nher card\n4111111111111111\nwhy\n",
                  "tools[0].function.description=e f", "tools[0]=f\nimage\n", "messages[0].role=g h",
                  "messages[0].content=one", "messages[1].content=i j", "messages[1]=c1\n"));
  EXPECT_THAT(parts_in(R"("x":nonsense)"), Contains(HasSubstr("nonsense")));
}

TEST(RequestParts, HaveTheTextOfAFileThatIsText) {
  for (const char* part : {R"({"type":"file","file":{"file_data":"data:text/plain;base64,YSBi"}})",
                           R"({"file_data":"YSBi","type":"input_file"})",
                           R"({"type":"document","source":{"type":"text","data":"a b"}})"})
    EXPECT_THAT(parts_of_content(part),
                AllOf(Contains(testing::EndsWith("=a b")), Not(Contains(HasSubstr("!")))))
        << part;
}

TEST(RequestParts, SayWhatCannotBeRead) {
  const std::string bytes(400, 'A');
  for (const auto& [part, check] : std::vector<std::pair<std::string, std::string>>{
           {R"({"type":"image_url","image_url":{"url":"https://a.test/b.png"}})", "images"},
           {R"({"file_id":"f1","type":"input_image"})", "images"},
           {R"({"source":{"type":"base64","data":")" + bytes + R"("},"type":"image"})", "images"},
           {R"({"type":"input_audio","input_audio":{"data":")" + bytes + R"("}})", "media"},
           {R"({"type":"file","file":{"file_data":"data:application/pdf;base64,JVBERi0xLjQK"}})", "media"},
           {R"({"type":"input_file","file_data":"YSBi","file_url":"https://a.test/b"})", "media"},
           {R"({"type":"document","source":{"type":"url","url":"https://a.test/b"}})", "media"}}) {
    std::vector<std::string> parts = parts_of_content(part);
    EXPECT_THAT(parts, Not(Contains(HasSubstr(bytes))));
    std::erase_if(parts, [](const std::string& one) { return one.find('!') == std::string::npos; });
    EXPECT_THAT(parts, ElementsAre(testing::EndsWith("!" + check))) << part;
  }
  EXPECT_THAT(parts_of_content(R"({"type":"text","text":"a b","image_size":"big","audio":null})"),
              Not(Contains(HasSubstr("!"))));
}

TEST(RequestParts, KeepToTheLimits) {
  const auto with_text = [](std::size_t bytes) {
    return parts_in(fmt::format(R"("input":"{}")", std::string(bytes, ' ')));
  };
  EXPECT_THAT(with_text(kMaxReadBytes), Not(Contains("body!too_long")));
  EXPECT_THAT(with_text(kMaxReadBytes + 1), Contains("body!too_long"));
  std::string items = "{}";
  for (std::size_t i = 0; i < kMaxMessages; ++i) items += ",{}";
  EXPECT_THAT(test::error_of([&] { parts_in(R"("messages":[)" + items + "]"); }),
              HasSubstr("over 32768 messages"));
}

}  // namespace
}  // namespace turnout::serving::gateway

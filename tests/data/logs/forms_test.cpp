#include <unistd.h>

#include <array>

#include "base/random.h"
#include "data/logs/logs.h"
#include "data/syntax/csv.h"
#include "data/workbook.h"

namespace turnout::data {
namespace {

using namespace std::string_literals;
using test::Strings;
using testing::HasSubstr;

TEST_F(Logs, HalfAnEmojiIsAReplacementCharacter) {
  const std::string row = R"({"text": "cut \ud83d"})";
  const Strings logs{row + "\n" + row, "[" + row + ",\n" + row + "]"};
  for (const std::string& log : logs) EXPECT_EQ(rows(log), Strings(2, "cut \uFFFD")) << log;
}

TEST_F(Logs, EveryFormGivesTheSameRequests) {
  for (
      const std::string& log : {
          "time,user,message\n1,ann,pay my bill\n2,bob,\"café, please\"\n"s,
          "\uFEFFsep=;\r\nUser Query;label\r\npay my bill;\r\n\r\ncafé, please;?\r\n"s,
          "Chats of May\n\nid\tprompt\n1\tpay my bill\nid\tprompt\n2\tcafé, please"s,
          "id, body, messages\n1, pay my bill, 3\n2, \"café, please\", 4\n"s,
          "id;text\r1;pay my bill\r2;café, please\r"s,
          R"({"prompt": "pay my bill"})"
          "\n"
          R"({"prompt": "café, please", "message": "ok"})"s,
          R"({"message": "ok", "request": {"body": {"messages": [{"role": "user", "content": "pay my bill"}]}}})"
          "\n"
          R"({"message": "ok", "request": {"body": {"input": "café, please"}}})"s,
          R"({"body": "{\"prompt\": \"pay my bill\"}"})"
          "\n"
          R"({"body": "{\"prompt\": \"café, please\"}"})"s,
          "id,request\n1,\"{\"\"query\"\": \"\"pay my bill\"\"}\"\n2,\"{\"\"query\"\": \"\"café, please\"\"}\""s,
          R"(["pay my bill", "café, please"])"s,
          "[\n{\"query\": \"pay my bill\"},\n{\"query\": \"café, please\"}\n]"s,
          "{\n \"message\": \"ok\",\n \"data\": [{\"text\": \"pay my bill\"}, {\"text\": \"café, please\"}]\n}"s,
          R"({"id": {"0": 1, "1": 2}, "text": {"0": "pay my bill", "1": "café, please"}})"s,
          R"({"prompts": ["pay my bill", "café, please"]})"s,
          R"({"decisions": [{"text": "pay my bill"}], "next": 1})"
          "\n"
          R"({"decisions": [{"text": "café, please"}]})"s,
          test::workbook({{"Notes", test::row({"Exported on Monday"})},
                          {"Log", test::row({"id", "Question"}) + test::row({"1", "pay my bill"}) +
                                      test::row({"2", "café, please"})}}),
      }) {
    EXPECT_EQ(rows(log), (Strings{"pay my bill", "café, please"})) << log << errors_;
  }
  EXPECT_EQ(source_.format, "xlsx (sheet 'Log')");
  EXPECT_EQ(source_.layout, "text in 'Question'");
  EXPECT_EQ(rows("- one\n- query: two\n", "log.yaml"), (Strings{"one", "two"}));
  EXPECT_EQ(rows("message\nhi, there\n\"a \"\"b\"\"\"\nbye", "log.csv"),
            (Strings{"hi, there", "a \"b\"", "bye"}));
  EXPECT_EQ(rows("pay my bill\n\"hi, there\"", "log.csv"), (Strings{"pay my bill", "hi, there"}));
}

TEST_F(Logs, OtherEncodingsAreConverted) {
  EXPECT_EQ(rows("\xFF\xFEh\0i\0\n\0\xE9\0"s), (Strings{"hi", "é"}));
  EXPECT_EQ(rows("id,text\n1,un caf\xE9 et une cr\xE8me s'il vous pla\xEEt\n"),
            Strings{"un café et une crème s'il vous plaît"});
  EXPECT_EQ(source_.format, "CSV (Windows-1252)");
  EXPECT_EQ(rows("id,text\n1,café\n2,caf\xE9\n3,tea"), (Strings{"café", "ERROR", "tea"}));
}

TEST_F(Logs, TextsWithCommasAreNoTable) {
  for (const std::string first : {"question, please", "hello, world", "yes,no", "message"})
    EXPECT_EQ(rows(first + "\nhi, there\nbye"), (Strings{first, "hi, there", "bye"}));
}

TEST_F(Logs, ADoubtIsNamedAndAnOptionSettlesIt) {
  const std::string both = "prompt,query\none,two\n";
  EXPECT_THAT(refusal(both), HasSubstr("'prompt' and 'query' could each be the text"));
  EXPECT_EQ(rows(both, "log", {{.text_column = "Query"}}), Strings{"two"});
  EXPECT_THAT(refusal(both, "log", {{.text_column = "qery"}}), HasSubstr("has no column 'qery'"));
  EXPECT_THAT(refusal(both, "log", {.names = {"qery"}, .may_lack_names = true}),
              HasSubstr("has no column 'qery'"));
  EXPECT_THAT(refusal("time,kind,blurb\n1,question,hi\n"), HasSubstr("among 'time', 'kind' and 'blurb'"));
  EXPECT_THAT(refusal("Frage;Team\nwo bist du;a\nhallo;b\nja;c"), HasSubstr("among 'Frage' and 'Team'"));
  EXPECT_THAT(refusal("7,hi\n8,bye", "log.csv"), HasSubstr("a number if there is no header"));
  EXPECT_EQ(rows("7,hi\n8,bye", "log", {{.text_column = "2"}}), (Strings{"hi", "bye"}));
  EXPECT_THAT(refusal("hi\nbye", "log", {{.text_column = "text"}}), HasSubstr("has no column or key 'text'"));

  const std::string nested = R"({"message": "done", "payload": {"input": "hi"}})";
  EXPECT_EQ(rows(nested), Strings{"ERROR"});
  EXPECT_THAT(errors_, HasSubstr("'message' and 'payload.input' could each be the text"));
  EXPECT_EQ(rows(nested, "log", {{.text_column = "payload.input"}}), Strings{"hi"});
  EXPECT_EQ(rows("{\"message\": \"started\"}\n{\"message\": \"done\", \"prompt\": \"hi\"}"),
            (Strings{"ERROR", "hi"}));

  const test::Sheet sheet{"May", test::row({"text"}) + test::row({"one"})};
  const std::string workbook = test::workbook({sheet, {"June", test::row({"text"}) + test::row({"two"})}});
  EXPECT_THAT(refusal(workbook), HasSubstr("choose one with --sheet"));
  EXPECT_EQ(rows(workbook, "log", {{.sheet = "june"}}), Strings{"two"});
}

TEST_F(Logs, ABadRowOfATableStopsNoOther) {
  EXPECT_EQ(rows("id,text\n1,cut, here\n2,\"open\n3,three\n4,\"four\nlines\"\n5,\"open\n6,six"),
            (Strings{"ERROR", "ERROR", "three", "four\nlines", "ERROR", "six"}));
  EXPECT_THAT(errors_,
              testing::ContainsRegex("log:2: has 3 cells.*log:3: a cell opens.*log:7: a cell opens"));
  EXPECT_EQ(rows("id\ttext\n1\t\"open\n2\ttwo"), (Strings{"\"open", "two"}));
}

TEST_F(Logs, AnyCellSurvivesTheStream) {
  const std::array<std::string_view, 9> pieces = {"a", "\"", ",", "\n", " ", "=", ";", "é", "'"};
  Random random(1);
  Strings texts;
  std::string csv = "id,text,more\r\n";
  while (csv.size() < 400'000) {
    std::string& text = texts.emplace_back();
    for (std::size_t i = random.below(60); i > 0; --i) text += pieces[random.below(pieces.size())];
    const std::string cell = csv_cell(needs_exact_form(text) ? exact_form(text) : text);
    csv += fmt::format("1,{0},{0}\r\n", cell);
  }
  EXPECT_TRUE(rows(csv) == texts);
}

TEST_F(Logs, APipeOfCsvIsReadyOnlyWithAWholeRow) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  RequestReader reader("/dev/fd/" + std::to_string(ends[0]));
  close(ends[0]);
  const auto send = [&](std::string_view text) { return write(ends[1], text.data(), text.size()) > 0; };
  ASSERT_TRUE(send("time,message\n1,one\n\n2,\"two\n"));
  EXPECT_EQ(reader.next()->request, Request("one"));
  EXPECT_FALSE(reader.ready());
  ASSERT_TRUE(send("lines\"\n"));
  EXPECT_TRUE(reader.ready());
  EXPECT_EQ(reader.next()->request, Request("two\nlines"));
  close(ends[1]);
  EXPECT_FALSE(reader.next());
}

TEST_F(Logs, TheServersExportIsALog) {
  EXPECT_EQ(rows(R"({"id": "a", "text": "one", "route": "x", "verdict": "routed", "candidates": []}
{"id": "b", "text": null, "route": null, "verdict": "ambiguous"}
{"id": "c", "text": "yes", "messages": [{"role": "assistant", "content": "Pay?"}, {"role": "user", "content": "yes"}]})"),
            (Strings{"one", "-", "(assistant) Pay? | yes"}));
  EXPECT_EQ(rows(R"({"decisions": [], "next": null})"), Strings());
}

}  // namespace
}  // namespace turnout::data

#include <fmt/core.h>

#include <map>
#include <utility>

#include "base/file.h"
#include "data/rows.h"
#include "data/workbook.h"

namespace turnout::data {
namespace {

using namespace test;

const Strings three_rows = {"billing: pay my bill", "billing: café, please", "travel: book a flight"};

std::string utf16(std::u16string_view text, bool is_little_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(is_little_endian ? unit : unit >> 8);
    bytes += static_cast<char>(is_little_endian ? unit >> 8 : unit);
  }
  return bytes;
}

TEST(Tables, GiveTheSameRowsHoweverTheyAreSaved) {
  const std::u16string wide =
      u"\uFEFFtext\tlabel\r\npay my bill\tbilling\r\ncafé, please\tbilling\r\nbook a flight\ttravel";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"text,label\npay my bill,billing\n\"café, please\",billing\nbook a flight,travel\n", "CSV"},
      {"\uFEFFIntent;Utterance\r\nbilling;pay my bill\r\nbilling;café, please\r\ntravel;book a flight",
       "CSV (semicolons)"},
      {"sep=;\rquery;route\rpay my bill;billing\rcaf\xE9, please;billing\rbook a flight;travel",
       "CSV (semicolons, Windows-1252)"},
      {"Routes: Q3,\n,\n User Query , Intent Name \n\npay my bill\u00A0, billing\n \"café, please\" "
       ",billing\n,\nbook a flight,travel,,",
       "CSV"},
      {"billing|pay my bill\nbilling|café, please\ntravel|book a flight", "CSV (with '|')"},
      {utf16(wide, true), "TSV (UTF-16)"},
      {utf16(wide, false), "TSV (UTF-16)"},
      {"intent,examples\nbilling,\"- pay my bill\r\n\r\n- café, please\"\ntravel,book a flight", "CSV"},
      {"```csv\nintent,examples,\nbilling,\"pay my bill\ncafé, please\",\ntravel,book a flight,\n```", "CSV"},
      {"Route,Example 1,Example 2\nbilling,pay my bill,\"café, please\"\ntravel,,book a flight", "CSV"},
      {"name,examples,\nbilling,pay my bill,\"café, please\"\ntravel,book a flight,", "CSV"},
      {"label,text\nbilling,pay my bill\n,\"café, please\"\ntravel,book a flight", "CSV"},
      {"label,text\nbilling,\n,pay my bill\n,\"café, please\"\ntravel,\n,book a flight", "CSV"},
      {"text,label\npay my bill,billing\n\"café, please\",BILLING\ntext,label\nbook a flight,travel", "CSV"}};
  for (const auto& [bytes, format] : cases) {
    const Dataset dataset = read(bytes);
    EXPECT_EQ(rows_of(dataset), three_rows) << bytes;
    EXPECT_EQ(dataset.routes, Routes{}) << bytes;
    EXPECT_EQ(dataset.sources.at(0).format, format) << bytes;
  }
}

TEST(Tables, AColumnForEachRoute) {
  const Dataset dataset = read(
      "Our routes\nbilling,travel,Out of scope,later\npay my bill,book a flight,tell a joke\nrefund me,,");
  EXPECT_EQ(rows_of(dataset), (Strings{"billing: pay my bill", "travel: book a flight", "-: tell a joke",
                                       "billing: refund me"}));
  EXPECT_EQ(dataset.routes, Routes{{"later"}});
  EXPECT_EQ(dataset.sources[0].layout, "a column for each route");
  expect_notes(read("Team,Beispiel\nbilling team,pay my bill"), {"took its two headers for routes"});
}

TEST(Tables, DetailsFieldsAndLines) {
  const Dataset dataset = read(
      "parent;intent;description;target;min confidence;utterance;team\n"
      "bank;pay;Pays bills;gpt;0,9;\"two\nlines\";red\n;pay;;;;pay "
      "it;\n;stop;;;95%;;\nair;fly;;;;\"\"\"Go\"\" now\";");
  EXPECT_EQ(rows_of(dataset), (Strings{"pay: two\nlines", "pay: pay it", "fly: \"Go\" now"}));
  EXPECT_EQ(dataset.routes, (Routes{{.name = "fly", .parent = "air"},
                                    {"pay", "Pays bills", 0.9, {}, "bank", "gpt"},
                                    {"stop", "", 0.95, {}, "bank"}}));
  EXPECT_EQ(dataset.examples[1].line, 4U);
  EXPECT_THAT(dataset.examples[0].fields, testing::ElementsAre(testing::Pair("team", "red")));
  EXPECT_EQ(read("route,description\na,Apples\nb,").routes, (Routes{{"a", "Apples"}, {"b"}}));
  EXPECT_EQ(read("billing\r\nbook flight\r\n").routes, (Routes{{"billing"}, {"book flight"}}));
  EXPECT_EQ(rows_of(read("text\tlabel\n\"Hi\" he said\ta\n\"open\tb")),
            (Strings{"a: \"Hi\" he said", "b: \"open"}));
}

TEST(Tables, NothingIsDroppedInSilence) {
  const Dataset dataset = read(
      "Export\ntext,label,description,\na,x,one,\nb,x,two,stray\nc,,,\nd,X,,\ne,,,\nf,x,,\ng,x,,\n,y,,\nh,"
      "OOS,,");
  EXPECT_EQ(rows_of(dataset), (Strings{"x: a", "x: b", "x: d", "x: f", "x: g", "-: h"}));
  expect_notes(dataset, {"above the header (line 1)", "'description' differs within a route",
                         "no header (line 4)", "(2 times, first on line 5)", "merged the label 'X' into 'x'",
                         "only a name to go by for 'y'"});
  EXPECT_THAT(dataset.sources[0],
              testing::FieldsAre("in", "CSV", "a row for each example; text in 'text', label in 'label'", 5,
                                 1, 2, testing::_, 0));
}

TEST(Tables, AmbiguityNamesItsCauseAndRemedy) {
  const std::string two_labels = "utterance,intent,category\npay my bill,pay,bank";
  const std::string unknown = "Frage,Team\npay my bill,red\nrefund me,red\nfly me,blue";
  expect_refusal(two_labels,
                 "in:1: 'intent' and 'category' could each be the label; choose one with --label-column");
  expect_refusal("query,prompt,label\na,b,c", "choose one with --text-column");
  expect_refusal(unknown, "among 'Frage' and 'Team'; give --text-column and --label-column");
  expect_refusal("text,label\na,b", "--label-column: in has no column or key 'tema'",
                 {.label_column = "tema"});
  expect_refusal("text,label\nhello, you,a", "in:2: has 3 cells, and the header has 2");
  expect_refusal("text,label\na,b\n\"open,c\nd,e", "in:3: a cell opens a quote");
  expect_refusal("text,label\na,w\nb,\nc,x\nd,y\ne,z", "in:3: has no label, and may or may not");
  expect_refusal("description,category\nprinter jams,it\nno wifi,it", "--text-column");
  expect_refusal("label,min_confidence\na,95", "in:2: min_confidence is '95'");
  expect_refusal("text,label\ncafé,a\ncaf\xE9,b", "in:3: is not valid UTF-8");
  expect_refusal("Where is my card?\nI need a refund.", "has no labels");
  expect_refusal("text,label\n" + std::string(20000, ','), "past the limit");
  EXPECT_EQ(rows_of(read(two_labels, {.label_column = "Category"})), Strings{"bank: pay my bill"});
  EXPECT_EQ(rows_of(read(unknown, {"Frage", "Team"})).at(2), "blue: fly me");
  EXPECT_EQ(rows_of(read("7,a,hello", {"3", "2"})), Strings{"a: hello"});
}

TEST(Workbooks, CellsOfEveryKind) {
  const std::string strings =
      "<sst><si><t>Intent</t></si><si><r><t>R&amp;D "
      "</t></r><r><t>help_x000D_\nme</t></r><rPh><t>no</t></rPh></si></sst>";
  const Dataset dataset = read(workbook({{"Data", row({"Title"}) + R"(
<row r="3"><c r="B3" t="s"><v>0</v></c><c t="str"><f>"text"</f><v>text</v></c><c r="AA3" t="inlineStr"><is><t>min_confidence</t></is></c></row>
<row r="4"><c r="B4"><v>7</v></c><c r="C4" t="s"><v>1</v></c><c r="AA4"><v>0.94999999999999996</v></c></row>
<row r="5"><c r="B5" s="1"/><c r="C5" t="b"><v>1</v></c></row>
<row r="6"><c r="B6" t="e"><v>#N/A</v></c><c r="C6"><v>1</v></c></row>
<row r="1048576"><c r="XFD1048576" s="1"/></row>
<mergeCells><mergeCell ref="A1:C1"/><mergeCell ref="B4:B5"/></mergeCells>)"}},
                                        strings));
  EXPECT_EQ(rows_of(dataset), (Strings{"7: R&D help\nme", "7: TRUE"}));
  EXPECT_EQ(dataset.routes, (Routes{{"7", "", 0.95}}));
  EXPECT_EQ(dataset.examples[1].line, 5U);
  EXPECT_EQ(dataset.sources[0].format, "xlsx (sheet 'Data')");
  expect_notes(dataset, {"with an error", "no label"});
}

TEST(Workbooks, SheetsAreChosenOrAskedFor) {
  const Sheet notes{"Notes", row({"Fill in the next sheet, please."})};
  const Sheet train{"Train", row({"text", "label"}) + row({"one", "a"})};
  const Sheet routes{"Routes", row({"route", "description"}) + row({"a", "Apples"})};
  const Sheet test{"Test", row({"text", "label"}) + row({"two", "b"})};
  const Dataset dataset = read(workbook({notes, train, routes, {"Old", test.xml, "hidden"}}));
  EXPECT_EQ(rows_of(dataset), Strings{"a: one"});
  EXPECT_EQ(dataset.routes, (Routes{{"a", "Apples"}}));
  EXPECT_EQ(notes_of(dataset), "did not read the sheets 'Notes' and 'Old'\n");
  const std::string both = workbook({train, test});
  expect_refusal(both, "choose one with --sheet");
  expect_refusal(both, "give --sheet one of 'Train' and 'Test'", {.sheet = "Tset"});
  EXPECT_EQ(rows_of(read(both, {.sheet = "test"})), Strings{"b: two"});
}

TEST(Workbooks, DamageAndExcessAreRefused) {
  const std::string good = workbook({{"S", row({"text", "label"}) + row({"one", "a"})}});
  expect_refusal(good.substr(0, good.size() / 2), "damaged or incomplete zip");
  expect_refusal(zipped({{"a.csv", "text,label"}}), "no xlsx workbook");
  expect_refusal("\xD0\xCF\x11\xE0", "save it as xlsx");
  expect_refusal(workbook({{"S", std::string(1 << 20, ' ')}}), "200 times its size");
  expect_refusal(workbook({{"S", "<row>"}}), "XML is damaged");
  expect_refusal(workbook({{"S", repeated("<a>", 100)}}), "nested more than 64");
  expect_refusal(workbook({{"S", ""}}, R"(<!DOCTYPE a [<!ENTITY b "c">]><a/>)"), "DOCTYPE");
  expect_refusal(workbook({{"S", R"(<row><c r="XFE1"><v>1</v></c></row>)"}}), "outside the 1048576 rows");
  expect_refusal(workbook({{"S", R"(<row><c t="s"><v>0</v></c></row>)"}}), "a string that it lacks");
}

}  // namespace
}  // namespace turnout::data

// A file that `turnout label` wrote, and that someone has filled in a little.
#include "data/syntax/csv.h"
#include "data/workbook.h"

namespace turnout::data {
namespace {

std::vector<std::string> saved_files(const test::Strings& labels) {
  const test::Strings header = {"text", "label", "suggestion", "drawn", "labelled_by", "group", "certainty"};
  const test::Strings texts = {"=1+1", "+44 is my code", "-5 euros; =why", "@help me", "plain words"};
  std::string csv = "\uFEFFtext,label,suggestion,drawn,labelled_by,group,certainty\r\n";
  std::string semicolons = "text;label;suggestion;drawn;labelled_by;group;certainty\r\n";
  std::string sheet = test::row(header);
  std::string json;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::string cell = csv_cell(texts[i]);
    csv += fmt::format("{},{},guess,random,model,,0.5\r\n", cell, csv_cell(labels[i]));
    semicolons += fmt::format("{};{};guess;random;model;;0,5\r\n", cell, labels[i]);
    sheet += test::row({cell.substr(1, cell.size() - 2), labels[i], "guess", "random", "model", "", "0.5"});
    json += fmt::format(
        R"({{"text": "{}", "label": "{}", "suggestion": "guess", "drawn": "random", "labelled_by": "model"}})"
        "\n",
        texts[i], labels[i]);
  }
  return {csv, semicolons, test::workbook({{"Labels", sheet}}), json};
}

TEST(LabelFile, OnlyItsFilledRowsAreExamples) {
  const std::vector<std::pair<test::Strings, test::Strings>> cases = {
      {{"a", "", "", "", ""}, {"a: =1+1"}},
      {{"", "a", "", "oos", ""}, {"a: +44 is my code", "-: @help me"}},
      {{"a", "b", "c", "", "d"}, {"a: =1+1", "b: +44 is my code", "c: -5 euros; =why", "d: plain words"}}};
  for (const auto& [labels, examples] : cases) {
    for (const std::string& file : saved_files(labels)) {
      const Dataset dataset = test::read(file);
      EXPECT_EQ(test::rows_of(dataset), examples) << file;
      EXPECT_THAT(dataset.routes, testing::IsEmpty());
      EXPECT_THAT(
          dataset.examples.at(0).fields,
          testing::IsSupersetOf({testing::Pair("drawn", "random"), testing::Pair("labelled_by", "model")}));
      test::expect_notes(dataset, {"skipped a row whose label is not filled in"});
    }
  }
}

TEST(LabelFile, WithNoLabelSaysSo) {
  for (const std::string& file : saved_files(test::Strings(5)))
    test::expect_refusal(file, "in: has no label filled in");
}

}  // namespace
}  // namespace turnout::data

#include <filesystem>
#include <functional>

#include "cli/program.h"

namespace turnout::cli {
namespace {

using namespace test;

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

class BadInput : public Program {
 protected:
  // Runs the program as "$0" "$@" in a line of shell.
  Result in_shell(const std::string& line, Strings arguments) {
    arguments.insert(arguments.begin(), {"/bin/sh", "-c", line, TURNOUT_PROGRAM, "--quiet"});
    return run(arguments);
  }

  std::string copy_of_bert(const std::string& name) {
    fs::copy(bert_, folder_ / name);
    return folder_ / name;
  }

  void change(const std::string& file, const std::function<void(std::string&)>& edit) {
    std::string bytes = read_file(folder_ / file);
    edit(bytes);
    folder_.write(file, bytes);
  }

  static std::string huge_prompt() {
    std::string prompt;
    while (prompt.size() < 10'000'000) prompt += "1 2 3 4 ";
    return prompt;
  }
};

TEST_F(BadInput, WrongUsageExitsWithTwo) {
  const std::vector<std::pair<Strings, std::string>> lines = {
      {{}, "no command"},
      {{"rout", router_}, "unknown command 'rout'"},
      {{"diff", router_, router_, "test.csv"}, "unexpected argument 'test.csv'; see `turnout diff --help`"},
      {{"route"}, "ROUTER"},
      {{"route", router_}, "nothing to route"},
      {{"route", router_, "hi", "--jsn"}, "unknown option '--jsn'"},
      {{"route", router_, "hi", "--top-k", "0"}, "--top-k"},
      {{"route", router_, "--input", ""}, "--input"},
      {{"route", router_, "hi", "--deny", ""}, "--deny"},
      {{"eval", router_}, "DATA"},
      {{"embed", "--threads", "two"}, "--threads"},
      {{"train", data_}, "--output"},
      {{"train", data_, "-o", folder_ / "." / "data.jsonl"}, "both an input and the output"},
      {{"train", "other.jsonl", "--validate", data_, "-o", data_}, "both an input and the output"}};
  for (const auto& [arguments, cause] : lines) expect_failure(turnout(arguments), 2, {cause});
  EXPECT_EQ(read_file(data_), training_rows());

  const std::vector<Strings> options = {{"--method", "magic", "latentgate"},
                                        {"--set", "depth=1", "depth"},
                                        {"--set", "k", "KEY=VALUE"},
                                        {"--set", "k=1,k=2", "twice"},
                                        {"--set", "c=many", "many"},
                                        {"--precision", "f16", "int8 or f32"},
                                        {"--layers", "-1", "--layers"},
                                        {"--set", "spelling=maybe", "maybe"},
                                        {"--max-error", "0", "above 0"},
                                        {"--max-error", "100%", "below 1"},
                                        {"--max-error", "2", "2%"},
                                        {"--max-error", "nan", "nan"},
                                        {"--max-error", "0,02", "0.02"},
                                        {"--min-confidence", "0.9", "ROUTE=P"},
                                        {"--min-confidence", "digits=95", "from 0 to 1"},
                                        {"--min-confidence", "digit=0.9", "no route 'digit'"},
                                        {"--min-confidence=marks=1", "--min-confidence=marks=0", "twice"}};
  for (const Strings& option : options) {
    expect_failure(turnout({"train", data_, "-o", router_, "--model", bert_, option[0], option[1]}), 2,
                   {option[2]});
  }
}

TEST_F(BadInput, AnUnwritableOutputFailsBeforeTheModelIsSought) {
  for (const std::string output : {folder_ / "absent" / "x.router", folder_.path()}) {
    expect_failure(turnout({"train", data_, "-o", output, "--model", "no/model"}), 1,
                   {output, "cannot write"});
  }
}

TEST_F(BadInput, FailedTrainingLeavesTheRouterAsItWas) {
  train(bert_);
  const std::string before = read_file(router_);
  const auto expect_refused = [&](const std::string& data, const std::string& model, const Strings& parts) {
    expect_failure(turnout({"train", data, "-o", router_, "--model", model}), 1, parts);
    EXPECT_TRUE(read_file(router_) == before);
  };
  expect_refused(folder_ / "absent.jsonl", bert_, {"absent.jsonl"});
  expect_refused(folder_.write("bad.jsonl", training_rows() + "{\"text\": \n"), bert_, {"bad.jsonl:31"});
  expect_refused(folder_.write("one.jsonl", row("a", "only") + row("b", "only")), bert_,
                 {"one.jsonl", "route"});
  expect_refused(data_, folder_ / "absent", {"absent"});
  expect_refused(data_, "someone/uncached", {"someone/uncached", "HF_HUB_OFFLINE"});

  const std::string cut = copy_of_bert("cut");
  change("cut/model.safetensors", [](std::string& bytes) { bytes.resize(bytes.size() / 2); });
  expect_refused(data_, cut, {"model.safetensors"});
  const std::string incomplete = copy_of_bert("incomplete");
  fs::remove(folder_ / "incomplete/tokenizer.json");
  expect_refused(data_, incomplete, {"tokenizer.json"});
  const std::string unknown = copy_of_bert("unknown");
  folder_.write("unknown/config.json", R"({"model_type": "mamba", "architectures": ["MambaForCausalLM"]})");
  expect_refused(data_, unknown, {"config.json", "mamba"});
}

TEST_F(BadInput, AFailedSaveLeavesTheRouterAndNoLitter) {
  train(bert_);
  const std::string before = read_file(router_);
  expect_failure(
      in_shell(R"(ulimit -f 2 && exec "$0" "$@")", {"train", data_, "-o", router_, "--model", bert_}), 1,
      {router_, "cannot write"});
  EXPECT_TRUE(read_file(router_) == before);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_.path()), {}), 2);
}

TEST_F(BadInput, TheTableOfErrorsReplacesNoInput) {
  train(bert_);
  const std::string before = read_file(router_);
  const std::string link = folder_ / "link.csv";
  fs::create_symlink(data_, link);
  for (const std::string& table : {router_, data_, link}) {
    expect_failure(turnout({"eval", router_, data_, "--errors", table}), 2, {table, "both an input"});
  }
  expect_failure(turnout({"eval", router_, "--errors", data_, "-"}, row("b", "letters")), 2,
                 {"named like data"});
  expect_failure(turnout({"eval", router_, data_, "--errors", "-"}), 2, {"standard output"});
  expect_failure(turnout({"eval", router_, data_, "--errors", folder_ / "absent/e.csv"}), 1,
                 {"cannot write"});
  EXPECT_TRUE(read_file(router_) == before);
  EXPECT_EQ(read_file(data_), training_rows());

  const std::string table = folder_ / "errors.csv";
  ASSERT_EQ(turnout({"eval", router_, data_, "--errors", table}).status, 0);
  const std::string as_it_was = read_file(table);
  expect_failure(turnout({"eval", router_, "-", "--errors", table}, "{broken"), 1, {"stdin:1"});
  EXPECT_EQ(read_file(table), as_it_was);
}

TEST_F(BadInput, AnUnknownRouteCannotBeAllowedOrDenied) {
  train(bert_);
  expect_failure(turnout({"route", router_, "hi", "--allow", "digits,leters"}), 2, {"'leters'"});
  expect_failure(turnout({"route", router_, "--input", "-", "--deny", "leters"}), 2, {"'leters'"});
}

TEST_F(BadInput, ADamagedRouterIsNamed) {
  expect_failure(turnout({"route", router_, "hi"}), 1, {router_});
  train(bert_);
  const std::string whole = read_file(router_);
  std::string altered = whole;
  altered[altered.size() - 9] ^= 1;
  std::string renamed = whole;
  renamed[renamed.find("digits")] = 'w';
  for (const std::string& bytes :
       {std::string(), whole.substr(0, 20), whole.substr(0, whole.size() - 1), altered, renamed,
        training_rows(), read_file(bert_ + "/model.safetensors")}) {
    folder_.write("test.router", bytes);
    expect_failure(turnout({"route", router_, "hi"}), 1, {router_});
    expect_failure(turnout({"eval", router_, data_}), 1, {router_});
  }
}

TEST_F(BadInput, AModelAlteredAfterTrainingIsNamed) {
  train(copy_of_bert("model"));
  change("model/model.safetensors", [](std::string& bytes) { bytes[bytes.size() / 2] ^= 1; });
  expect_failure(turnout({"route", router_, "hi"}), 1, {"model.safetensors"});
  expect_failure(turnout({"route", router_, "hi", "--model", llama_}), 1, {llama_});
}

TEST_F(BadInput, OddPromptsGetDecisions) {
  for (const auto& [model, method] :
       {std::pair{bert_, "turnout"}, {bert_, "latentgate"}, {llama_, "vecstat-kl"}, {llama_, "normstat"}}) {
    train(model, {"--method", method});
    const Result result =
        turnout({"route", router_, "--json", "--input", "-"}, "\nb\n\xFF\xFE\xC3\n" + huge_prompt());
    EXPECT_EQ(result.status, 0) << result.err;
    const Strings lines = lines_of(result.out);
    EXPECT_THAT(lines,
                ElementsAre(HasSubstr(R"("verdict":"out_of_scope")"), HasSubstr(R"("truncated":false)"),
                            HasSubstr(R"("truncated":false)"), HasSubstr(R"("truncated":true)")));
    EXPECT_THAT(lines, Each(testing::ContainsRegex(R"("confidence":[0-9])")));
  }
}

TEST_F(BadInput, ABadRowStopsNoOther) {
  train(bert_);
  const std::string rows = row(kDigits, "") + R"({"a\\b": 1})" + "\n{\"text\n" + row(kLetters, "");
  const Strings good = lines_of(turnout({"route", router_, "--json", kDigits, kLetters}).out);
  const Result result = turnout({"route", router_, "--json", "--input", "-"}, rows);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(
      lines_of(result.out),
      ElementsAre(good.at(0),
                  R"({"error":{"message":"stdin:2: no \"text\" or \"messages\" (the row has \"a\\b\"); )"
                  R"(add or rename a field","line":2}})",
                  AllOf(HasSubstr("stdin:3: invalid JSON"), HasSubstr(R"("line":3}})")), good.at(1)));
  EXPECT_THAT(lines_of(result.err),
              ElementsAre(StartsWith("turnout: 2 of 4 rows failed, first at stdin:2: ")));
  EXPECT_THAT(lines_of(turnout({"route", router_, "--input", "-"}, rows).out),
              ElementsAre(HasSubstr(kDigits), StartsWith("error: stdin:2: "), StartsWith("error: stdin:3: "),
                          HasSubstr(kLetters)));
}

TEST_F(BadInput, EmbedRefusesRowsInPlace) {
  const std::string rows = "\n" + row(huge_prompt(), "") + "{\"messages\": []}\n" + row("b", "");
  const Result result = turnout({"embed", "--model", llama_}, rows);
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(lines_of(result.out), ElementsAre(HasSubstr("stdin:1: the text has no tokens"),
                                                HasSubstr("stdin:2: the text is over 1 MB"),
                                                HasSubstr("stdin:3: no message"), StartsWith("[")));
  EXPECT_THAT(lines_of(turnout({"embed", "--model", llama_, "--max-tokens", "8"}, rows).out).at(1),
              StartsWith("["));
}

TEST_F(BadInput, AFullDiskIsAFailure) {
  train(bert_);
  for (const Strings& arguments : {Strings{"route", router_, "hi"}, Strings{"eval", router_, data_},
                                   Strings{"embed", "--model", bert_, "hi"}, Strings{"--help"}}) {
    expect_failure(in_shell(R"(exec "$0" "$@" > /dev/full)", arguments), 1, {"stdout", "no space"});
  }
}

}  // namespace
}  // namespace turnout::cli

#include "serving/store/encoding.h"
#include "serving/store/store_fixture.h"
#include "serving/store/truncation.h"

namespace turnout::serving {
namespace {

using namespace test;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;

// As a router's log gives it back.
Erasure remembered(const Erasure& erasure) {
  Erasure known;
  known.add(decode_change(encode(erasure.record())));
  return known;
}

TEST(Erasures, FindATextInsideAnotherInAnyForm) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"Jane Roe", "please tell JANE  roe, today"},
      {"Émile", "ask émile"},
      {"Émile", "ask E\u0301MILE."},
      {"Jane Roe", "Jane\u00a0Roe"},
      {"jane 42", "ＪＡＮＥ\u3000４２!"},
      {"Jane Roe", "scan_Jane_Roe_2026.pdf"},
      {"Strasse", "die Straße"},
      {"ΟΔΟΣ", "η οδος"},
      {"istanbul ırmak", "İSTANBUL IRMAK"},
      {"O'Brien-Roe", "Mr O’Brien‑Roe"},
      {"Jane Roe", "Ja\u00adne\u200bRoe"},
      {"Vie\u0323\u0302t", "Vie\u0302\u0323t Nam"},
      {"4111111111111111", "card 4111 1111 1111 1111."},
      {"jane", "jane_roe@example.com"},
      {"王小明", "请告诉王小明我的地址"},
      {"Jane", "请告诉Jane我的地址"},
      {"タナカ", "私はﾀﾅｶです"},
      {"สมชาย", "ผมชื่อสมชายครับ"},
      {"김철수", "저는 김철수입니다"},
      {"👍", "yes👍🏽"},
      {"my code is 77", "my code\nis 77"},
      {"my code is 77", "my code <system-reminder>a <b>c</b> d</system-reminder> is 77"},
      {"code 77", "hello <system-reminder id=1>code 77</system-reminder>"},
      {"Émile Roe", R"({"note": "line1\nÉmile\tRoe"})"},
      {"Émile Roe", R"(\\n\\u00c9mile Roe\\\")"},
      {"a/b \"c\" 👍", R"(a\/b \"c\" \ud83d\udc4d)"},
      {"Émile Roe", "?q=to%20%C3%89mile%20Roe"},
      {"nancy", R"(C:\nancy)"},
      {"a\xff", "b a\xfe"}};
  for (const auto& [text, stored] : cases) {
    EXPECT_TRUE(Erasure(text).matches_text(stored)) << text << " in " << stored;
    EXPECT_TRUE(remembered(text).matches_text(stored)) << text << " in " << stored;
  }
  EXPECT_TRUE(Erasure("my code is 77").matches(Request({{"user", "so my code"}, {"user", "is 77 then"}})));
}

TEST(Erasures, FindNoPartOfAWord) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"ann", "planning"}, {"ann", "Anna"},         {"cafe", "un café"},  {"447", "order 4471"},
      {"иван", "иванов"},  {"हिन", "हिन्दी"},        {"이", "인사"},       {"jane roe", "jane, roe"},
      {"ab", "a <b> c"},   {"a long text", "text"}, {"თბილი", "თბილისი"}, {"x", ""}};
  for (const auto& [text, stored] : cases)
    EXPECT_FALSE(Erasure(text).matches_text(stored)) << text << " in " << stored;
  for (const char* stored : {R"(j\ane)", R"(\ud83d\u)", R"(\u12)", "%4", "j%-1ane", "\\"})
    EXPECT_FALSE(Erasure("jane").matches_text(stored)) << stored;
  EXPECT_THROW(Erasure("\u00a0\u200b\n"), UsageError);
}

TEST(Erasures, AreRememberedByHashesThatNeverChange) {
  EXPECT_EQ(encode(Erasure("Émile Roe").record()),
            R"({"erased":-5836490270110311684,"kind":"erase","traces":[[10,5958,10193675731435238771]]})");
  Erasure several;
  for (const char* text : {"one", "two", "a longer one"}) several.add(Erasure(text).record());
  for (const char* text : {"x one", "two y", "x a longer one y"}) EXPECT_TRUE(several.matches_text(text));
  EXPECT_FALSE(several.matches_text("three"));
}

TEST(Erasures, OfEarlierReleasesGoOnMatchingWholeMessagesAlone) {
  Erasure old;
  old.add({.kind = StoredChange::Kind::kErase, .erased = text_key("my secret")});
  EXPECT_TRUE(old.matches(Request({{"user", "hello"}, {"user", "MY  secret"}})));
  EXPECT_TRUE(old.matches_key(text_key("mysecret")));
  EXPECT_FALSE(old.matches_text("it is my secret"));
}

TEST(Erasures, TakeLinearTimeOnRunsOfMarksTagsAndRepeats) {
  std::string marks = "a";
  std::string tags = "</z>";
  std::string repeats;
  for (int i = 0; i < 100'000; ++i) {
    marks += "\u0301\u0323";
    tags += "<t" + std::to_string(i) + ">";
    repeats += "a ";
  }
  const Erasure erasure(repeats.substr(100'000) + "b");
  for (const std::string& text : {marks, tags, repeats}) EXPECT_FALSE(erasure.matches_text(text));
}

std::string numbered_words(int first, int last) {
  std::string words;
  for (int i = first; i < last; ++i) words += "w" + std::to_string(i) + " ";
  return words;
}

TEST(Erasures, FindWhatIsLeftOfATextInAShortenedMessage) {
  const Request kept = truncated(numbered_words(0, 20'000));
  for (const auto& [first, last] : {std::pair(0, 20'000), {1000, 5000}, {15'000, 19'990}, {5, 7}})
    EXPECT_TRUE(Erasure(numbered_words(first, last)).matches(kept)) << first;
  EXPECT_TRUE(Erasure("more " + numbered_words(0, 20'000) + " more").matches(kept));
  EXPECT_FALSE(Erasure(numbered_words(9000, 11'000)).matches(kept));
  EXPECT_TRUE(remembered(numbered_words(0, 20'000)).matches(kept));
}

TEST_P(Stores, CountWhatTheyWouldEraseAndChangeNothing) {
  std::vector<LoggedDecision> rows;
  rows.reserve(1201);
  for (int i = 0; i < 1201; ++i)
    rows.push_back(logged(std::to_string(i), i % 2 == 0 ? "to Jane Roe" : "to Janet"));
  store->log(rows);
  store->append("main", feedback("Jane's bill"));
  store->append("other", {.change = {.kind = StoredChange::Kind::kRefit,
                                     .validation = {{"ask jane", "a"}, {"b", {}}}}});
  EXPECT_THAT(store->count("jane"), FieldsAre(601, 2));
  EXPECT_THAT(store->erase("jane"), FieldsAre(601, 2));
  EXPECT_THAT(store->count("jane"), FieldsAre(0, 0));
  EXPECT_THAT(store->count("janet"), FieldsAre(600, 0));
  EXPECT_EQ(store->entries("other")[0].change.validation, (std::vector<Example>{{"b", {}}}));
}

TEST_P(Stores, EraseADecisionWithItsFeedbackAndItsRepeats) {
  const LoggedDecision first = logged("first", "yes");
  store->log(std::vector{first, logged("again", "Yes"), logged("other", "yes please"), logged("blank", " "),
                         logged("later", Request({{"user", "yes"}, {"assistant", ""}, {"user", "more"}}))});
  store->append("main", {.change = {.request = "reworded", .decision = "first"}});
  store->append("main", feedback("yes please"));
  EXPECT_THAT(store->erase(Erasure::of_decision(logged("blank", " "))), FieldsAre(1, 0));
  EXPECT_THAT(store->erase(remembered(Erasure::of_decision(first))), FieldsAre(3, 1));
  EXPECT_EQ(store->decision("other")->request, Request("yes please"));
  EXPECT_EQ(store->entries("main")[1].change.request, Request("yes please"));
}

// Earlier releases logged such a message whole.
TEST_P(Stores, EraseAMessageOfThreeMegabytes) {
  const std::string filler(1'500'000, 'x');
  store->log(std::vector{logged("long", filler + ".Jane Roe." + filler)});
  EXPECT_THAT(store->erase("jane roe"), FieldsAre(1, 0));
  EXPECT_TRUE(store->purge());
  EXPECT_EQ(store->decision("long")->request, std::nullopt);
  EXPECT_EQ(all_bytes().find("Jane Roe"), std::string::npos);
}

TEST_P(Stores, DropTheSnapshotsOfARouterWhoseEntriesAreErased) {
  store->append("main", feedback("Jane Roe"));
  store->append("other", feedback("stays"));
  store->put_blob({"main", "snapshot", BlobKind::kSnapshot}, "Jane Roe");
  store->put_blob({"main", "file", BlobKind::kRouterFile}, "its owner's");
  store->put_blob({"other", "snapshot", BlobKind::kSnapshot}, "stays");
  store->put_blob({"", "cleared"}, "hashes");
  store->erase("jane");
  store->purge();
  EXPECT_FALSE(store->find_blob("main", "snapshot"));
  EXPECT_EQ(store->blobs().size(), 3);
  EXPECT_EQ(all_bytes().find("Jane Roe"), std::string::npos);
}

TEST_F(SqliteStores, KeepPinsInAFileThatErasingLeavesAlone) {
  store->log(std::vector{logged("a", "Jane Roe")});
  store->pin(std::array{the_pin()});
  const std::string before = read_file(folder / "store.db-pins") + read_file(folder / "store.db-pins-wal");
  store->erase("jane");
  store->purge();
  EXPECT_EQ(read_file(folder / "store.db-pins") + read_file(folder / "store.db-pins-wal"), before);
  EXPECT_THAT(before, HasSubstr(the_pin().value));
  EXPECT_THAT(read_file(folder / "store.db-decisions"), Not(HasSubstr(the_pin().value)));
}

}  // namespace
}  // namespace turnout::serving

#include "routing/text/recipe.h"

#include "base/file.h"
#include "routing/text/courtesies.h"
#include "routing/text/splitting.h"
#include "support/support.h"

namespace turnout::routing {
namespace {

class Recipe : public testing::Test {
 protected:
  // The ids of a text that fits.
  std::vector<inference::TokenId> whole(std::string_view text) const {
    return read_text(tokenizer, plain_recipe(tokenizer, 99), text).prompt.ids;
  }

  inference::Tokenizer tokenizer{read_file(test::fixture("models/bert/tokenizer.json")), "tokenizer.json"};
  InputRecipe recipe = plain_recipe(tokenizer, 6);
};

TEST_F(Recipe, WrapsTheTextAndPoolsWhatItIsTold) {
  const Reading reading = read_text(tokenizer, recipe, "a b c d");
  ASSERT_EQ(reading.prompt.ids.size(), 6);
  EXPECT_EQ(reading.prompt.ids.front(), tokenizer.prefix()[0]);
  EXPECT_EQ(reading.prompt.ids.back(), tokenizer.suffix()[0]);
  EXPECT_EQ(std::pair(reading.prompt.pool_begin, reading.prompt.pool_end), std::pair(0UL, 6UL));
  EXPECT_FALSE(reading.truncated);

  recipe.pool_affixes = false;
  const inference::Prompt bare = read_text(tokenizer, recipe, "a b").prompt;
  EXPECT_EQ(std::pair(bare.pool_begin, bare.pool_end), std::pair(1UL, 3UL));
}

TEST_F(Recipe, CutsToTheHeadOrToBothEnds) {
  const Reading head = read_text(tokenizer, recipe, "a b c d e");
  EXPECT_TRUE(head.truncated);
  EXPECT_EQ(head.prompt.ids, whole("a b c d"));

  recipe.reads_tail = true;
  EXPECT_EQ(read_text(tokenizer, recipe, "a b c d e").prompt.ids, whole("a b d e"));
  EXPECT_EQ(read_text(tokenizer, recipe, "a b c").prompt.ids, whole("a b c"));
}

TEST_F(Recipe, SaysSoWhenPaddingHidesPartOfTheText) {
  const std::string text = "a" + std::string(40000, ' ') + "b";
  const Reading head = read_text(tokenizer, recipe, text);
  EXPECT_TRUE(head.truncated);
  EXPECT_EQ(head.prompt.ids, whole("a"));

  recipe.reads_tail = true;
  EXPECT_EQ(read_text(tokenizer, recipe, text).prompt.ids, whole("a b"));
}

TEST_F(Recipe, MarksATextWithoutTokens) {
  EXPECT_TRUE(read_text(tokenizer, recipe, " \n").empty);
  EXPECT_FALSE(read_text(tokenizer, recipe, "a").empty);
  EXPECT_THAT(test::error_of([&] { plain_recipe(tokenizer, 2); }), testing::HasSubstr("at least 3"));
}

TEST_F(Recipe, CorrectsUnknownWordsToTheCommonestNearOne) {
  Lexicon words;
  words.add("Invoices invoices involves refunded snake_case mail recorder");
  const Lexicon lexicon(words.tensors());
  EXPECT_EQ(lexicon.correct("Invocies, invoicez: invoics invoicees!", tokenizer),
            "invoices, invoices: invoices invoices!");
  EXPECT_EQ(lexicon.correct("invoives", tokenizer), "invoices");
  // A word of the examples, a whole token, two edits, a short word, and parts of names.
  for (const char* text :
       {"involves", "invoice", "reorder", "rfundd", "ml", "invoicez_2 invoicezé", "snakee", ""}) {
    EXPECT_EQ(lexicon.correct(text, tokenizer), text);
  }
}

TEST_F(Recipe, LeavesAcronymsAndRealWordsThatAreNearAnExamplesWord) {
  Lexicon lexicon;
  lexicon.add("my car failed, I haven't left Vegas, don't track it, done");
  for (const char* text : {"how to perform cpr", "eft", "lyft", "vegan", "mailed", "havent", "dont"})
    EXPECT_EQ(lexicon.correct(text, tokenizer), text);
  EXPECT_EQ(lexicon.correct("trak tarck faield", tokenizer), "track track failed");
}

TEST(Courtesies, GreetingsAndSignaturesAreDropped) {
  for (const std::string before :
       {"", "Hi, ", "hello there ", "Dear Sir or Madam,\n\n", "Hey Sam! Hope you're well. ",
        "Good morning team - quick question: ", "Dear Ms Silva,\n", "Sorry to bother you, but "}) {
    for (const char* after :
         {"", " Thanks, John", " thanks, john", " thank you so much in advance!", "\n\nBest,\nAna",
          "\nKind regards,\nTom Baker\nHead of Sales | tom@example.com | +44 20 7946 0000", " Cheers, Lee",
          " Sent from my iPhone", " Thanks! 🙏", " BR, J. Berg", "\n-- \nÉmile"}) {
      const std::string text = before + "where is my card?" + after;
      EXPECT_EQ(without_courtesies(text), "where is my card?") << text;
    }
  }
}

TEST(Courtesies, RequestsThatOnlyResembleThemStayWhole) {
  for (const char* text : {"",
                           "hello",
                           "Hi there!",
                           "thank you",
                           "no thanks",
                           "thanks, now cancel my order",
                           "high fees on my card",
                           "that worked, thanks. Now cancel my order",
                           "how do I say thank you in French",
                           "which is best, Visa or Amex",
                           "a question with regards to my Visa",
                           "flights from Paris - London",
                           "I need these:\n- Laptop\n- Monitor",
                           "send a thank you note",
                           "I do not appreciate it",
                           "ok great thanks",
                           "I want to watch Cheers tonight",
                           "I got it, thanks. CANCEL MY ORDER NOW",
                           "That worked. Thanks. Please Cancel My Subscription",
                           "I hope the laptop arrives this week. Can you check?",
                           "It works.\nThanks\nAna\nPS: can I get a refund?",
                           "my name is Bob, call me that",
                           "Hello Kitty Backpack Price",
                           "Change my signature to Kind regards, Paula",
                           "One request.\n\nThank you,\nChange Delivery Address",
                           "It works.\nThanks\nAna\nalso cancel my order",
                           "Got it. Thanks, Ana. Cancel My Order",
                           "\xff\xc3"}) {
    EXPECT_EQ(without_courtesies(text), text);
  }
  for (const std::string text :
       {"cancel my order, please", "I AM LOCKED OUT. PLEASE HELP", "refund, order 55",
        "it's VPN again. Not working", "I'm Locked Out. What now?", "this is Not Mine. Help",
        "thanks for the refund but it is short. Can you check?"}) {
    EXPECT_EQ(without_courtesies("hey " + text), text);
  }
  EXPECT_EQ(without_courtesies("Hi, Lost Luggage here. Where is it?"), "Lost Luggage here. Where is it?");
}

TEST(PartsOf, AreTheShortEndsOfALongText) {
  const std::string document = std::string(150, 'x') + ". " + std::string(150, 'y') + ".";
  EXPECT_THAT(short_ends("Hi. Is this a scam?\n\n" + document + "\nIt came today. Who do I tell?\n"),
              testing::ElementsAre("Hi. Is this a scam?", "It came today. Who do I tell?"));
  EXPECT_THAT(short_ends(document + " Who do I tell?"), testing::ElementsAre("Who do I tell?"));
  EXPECT_THAT(short_ends(document), testing::IsEmpty());
  EXPECT_THAT(short_ends("Short. Very short."), testing::IsEmpty());
}

TEST(TextOf, IsTheLastUserMessage) {
  EXPECT_EQ(text_of(Request({{"user", "one"}, {"user", "two"}, {"assistant", "three"}})), "two");
  EXPECT_EQ(text_of(Request(std::vector<Message>{{"system", "rules"}})), "");
}

}  // namespace
}  // namespace turnout::routing

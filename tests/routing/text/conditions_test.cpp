#include "routing/text/conditions.h"

#include <string>
#include <utility>

#include "support/support.h"

namespace turnout::routing {
namespace {

TEST(TaskUnderConditions, IsTheOrderOrQuestionUpToItsNegation) {
  for (const auto& [text, task] : {
           std::pair{"Refactor the parser class, but don't change its interface.",
                     "Refactor the parser class"},
           {"Solve x^2-5x+6=0 without the quadratic formula", "Solve x^2-5x+6=0"},
           {"Rewrite this to sound warmer: the meeting is off, do not come.", "Rewrite this to sound warmer"},
           {"Don\u2019t use recursion: write a C function", "write a C function"},
           {"Do not use a calculator, just compute the square root", "just compute the square root"},
           {"refund the order, but don't refund the shipping", "refund the order"},
           {"Can you explain this trace? Don't edit any files yet.", "Can you explain this trace?"},
           {"I need a hotel with no stairs", "I need a hotel with"},
           {"Sam has 18 cows. How many cows are not black?", "How many cows are"},
           {"Find the multiples of 5, but not multiples of 10", "Find the multiples of 5"},
       })
    EXPECT_EQ(task_under_conditions(text), task) << text;
}

TEST(TaskUnderConditions, IsEmptyWhereTheTextMayRefuse) {
  for (const char* text :
       {"close my account. Actually, don't", "I was going to cancel but don't bother",
        "I don't want a refund", "refund the order. No, don't", "refund the order, don't refund it yet",
        "refund the order. Wait, do not return the money",
        "refund the order, I don't need the money after all", "don't go and book a flight",
        "don't, book a flight", "don't send the invoice, refund the order or close my account",
        "found my card, don't block anything", "keep the account, don't delete my data",
        "I lost my card but don't block the account", "why was my card not declined",
        "book a flight is not necessary"})
    EXPECT_EQ(task_under_conditions(text), "") << text;
}

TEST(TaskUnderConditions, IsEmptyWithoutANegationOrInADocument) {
  for (const char* text : {"", "not", ": : not: ", "book a flight"})
    EXPECT_EQ(task_under_conditions(text), "") << text;
  EXPECT_EQ(task_under_conditions("book a flight without " + std::string(4000, 'x')), "");
}

TEST(PlainRequest, IsLongEnglishWithNoWordOfRefusal) {
  for (const char* text : {"Review my branch before I open the PR. Be picky about error handling.",
                           "Remove the deprecated endpoint and everything that only it used",
                           "I'm about to merge this. Give it one more careful pass for races."})
    EXPECT_TRUE(is_plain_request(text)) << text;
  for (const char* text : {"", "Closing my account is the last thing I want",
                           "I wouldn\u2019t like you to book the flight to Oslo for me",
                           "There is no reason for you to book the flight to Oslo",
                           "I have changed my mind about the flight to Oslo on Friday",
                           "Please hold off on the flight to Oslo until I call you",
                           "The parcel that I wrote to you about has come after all",
                           "Thanks for the offer, but I will pass on the insurance",
                           "Bitte buchen Sie den Flug nach Oslo am Freitag doch nicht in meinem Namen"})
    EXPECT_FALSE(is_plain_request(text)) << text;
  EXPECT_FALSE(
      is_plain_request("Review my branch before I open the PR, and be picky: " + std::string(4000, 'x')));
}

}  // namespace
}  // namespace turnout::routing

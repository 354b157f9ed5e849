#include "routing/text/augmentation.h"

#include <array>
#include <random>

namespace turnout::routing {
namespace {

// Model-written.
constexpr std::array kFillers{"Hi, I hope you are well.",
                              "Hello there, it's Dana again.",
                              "Good morning!",
                              "Sorry to bother you.",
                              "Quick question.",
                              "Okay so here is the thing.",
                              "I wasn't sure who to ask about this.",
                              "It has been a busy week and I only just found a minute to write.",
                              "Apologies if this has come up before.",
                              "A bit of background first.",
                              "My colleague told me to get in touch.",
                              "This is my first time using this service.",
                              "I already looked around but could not find anything.",
                              "It's probably something simple.",
                              "I was thinking about it last night.",
                              "Bear with me, this could get long.",
                              "To be honest I had forgotten all about it until today.",
                              "We discussed it briefly a few days ago.",
                              "Thanks, Priya",
                              "Best regards, Tom Baker",
                              "Thank you in advance.",
                              "Sent from my phone",
                              "Any help is appreciated.",
                              "Let me know when you can.",
                              "Kind regards, Ana Silva, Office Manager",
                              "There is no rush at all, whenever you have a moment is fine.",
                              "I hope that makes sense.",
                              "Happy to give more detail if needed.",
                              "That's all for now.",
                              "Not a big deal either way.",
                              "Sorry for the long message.",
                              "I just wanted to put it out there.",
                              "Everything else seems fine as far as I can tell.",
                              "Maybe I am overthinking it.",
                              "please",
                              "You know how it goes."};
constexpr std::size_t kMaxSentences = 5;

}  // namespace

std::string augment(std::string_view text, std::size_t variant) {
  std::mt19937 random(variant);
  std::string wrapped(text);
  for (std::size_t added = 0; added <= variant % kMaxSentences; ++added) {
    const std::string sentence = kFillers[random() % kFillers.size()];
    if (random() % 2 == 0) {
      wrapped.insert(0, sentence + ' ');
    } else {
      wrapped += ' ' + sentence;
    }
  }
  return wrapped;
}

std::string gibberish(std::size_t variant) {
  std::mt19937 random(variant);
  std::string text;
  for (std::size_t word = 0; word <= variant % 3; ++word) {
    if (word > 0) text += ' ';
    for (auto letters = 4 + random() % 6; letters > 0; --letters)
      text += static_cast<char>('a' + random() % 26);
  }
  return text;
}

}  // namespace turnout::routing

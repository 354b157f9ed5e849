#include "routing/text/stances.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/utf8.h"
#include "routing/text/stance_wording.h"

namespace turnout::routing {
namespace {

// What is left of "Can you please cancel it?" fits a frame.
std::string bare_request(std::string_view text) {
  constexpr std::array<std::string_view, 22> kOpenings{
      "please ",        "can you ",         "could you ", "would you ", "will you ",    "can i ",
      "could i ",       "i want to ",       "i need to ", "i have to ", "i'd like to ", "i want you to ",
      "i need you to ", "i would like to ", "how do i ",  "how can i ", "how to ",      "help me ",
      "let's ",         "i want ",          "i need ",    "i'd like "};
  const auto opens = [&](std::string_view opening) { return ascii_lowercase(text).starts_with(opening); };
  for (const auto* opening = kOpenings.begin();
       (opening = std::ranges::find_if(kOpenings, opens)) != kOpenings.end();)
    text.remove_prefix(opening->size());
  text = trim(text, ".?! \t\r\n");
  return ascii_lowercase(text.substr(0, 1)).append(text.substr(std::min<std::size_t>(text.size(), 1)));
}

std::string in_frame(std::string frame, std::string_view request) {
  return frame.replace(frame.find("{}"), 2, request);
}

void count_tokens(std::span<const inference::TokenId> ids, std::size_t weight,
                  std::map<std::int32_t, std::size_t>& counts) {
  for (const std::int32_t id : std::set<std::int32_t>(ids.begin(), ids.end())) counts[id] += weight;
}

}  // namespace

bool opens_as_refusal(std::string_view text) {
  constexpr std::size_t kBytesRead = 80;
  constexpr std::string_view kCurlyApostrophe = "\u2019";
  std::string start = ascii_lowercase(utf8_prefix(trim(text), kBytesRead));
  if (const std::size_t at = start.find(kCurlyApostrophe); at != std::string::npos)
    start.replace(at, kCurlyApostrophe.size(), "'");
  std::string_view rest = start;
  for (const std::string_view lead : {"no, ", "wait, ", "please "}) {
    if (rest.starts_with(lead)) rest.remove_prefix(lead.size());
  }
  const auto comes_next = [&](std::string_view words) { return rest.starts_with(words); };
  const auto* opening = std::ranges::find_if(kRefusalOpenings, comes_next);
  if (opening == kRefusalOpenings.end()) return false;
  rest.remove_prefix(std::string_view(*opening).size());
  return std::ranges::none_of(kNotRefused, comes_next);
}

std::span<const char* const> stock_requests() {
  return kStockRequests;
}

std::span<const char* const> stock_traffic() {
  return kStockTraffic;
}

std::vector<StanceText> stance_texts(std::span<const std::string_view> examples) {
  // More pairs catch more refusals, and a large router hardly notices the time.
  const std::size_t pairs = std::clamp<std::size_t>(examples.size() / 4, 160, 800);
  constexpr std::size_t kMaxRequestBytes = 160;
  constexpr std::size_t kFrames = kDecliningFrames.size();
  static_assert(kFrames == kPlainFrames.size() + kMisleadingFrames.size());
  std::vector<std::string> requests;
  for (const std::string_view example : examples) {
    if (requests.size() < pairs && example.size() <= kMaxRequestBytes)
      requests.push_back(bare_request(example));
  }
  std::erase(requests, "");
  if (requests.empty()) return {};

  std::vector<StanceText> texts;
  for (std::size_t pair = 0; pair < pairs; ++pair) {
    // Each round starts elsewhere, so that a few requests meet many frames.
    const std::size_t round = pair / kFrames;
    const std::string& request = requests[(requests.size() < pairs ? pair + round : pair) % requests.size()];
    const std::size_t asking = (pair + 7 * round) % kFrames;
    texts.push_back({in_frame(kDecliningFrames[pair % kFrames], request), true});
    texts.push_back({in_frame(asking < kPlainFrames.size() ? kPlainFrames[asking]
                                                           : kMisleadingFrames[asking - kPlainFrames.size()],
                              request),
                     false});
  }
  for (const char* sentence : kDecliningSentences) texts.push_back({sentence, true});
  for (const char* sentence : kAskingSentences) texts.push_back({sentence, false});
  return texts;
}

std::vector<std::int32_t> declining_cues(const inference::Tokenizer& tokenizer,
                                         std::span<const inference::Prompt> examples) {
  // A word of one sentence alone is likely to be its subject, but a frame has no subject.
  constexpr std::size_t kMinCount = 2;
  constexpr std::size_t kTimesAsOften = 2;
  constexpr std::size_t kTexts = kMinCount * kDecliningFrames.size() + kDecliningSentences.size();
  // A negation is a cue even where complaints use it as often: "my PIN isn't blocked" must not leave early.
  constexpr std::size_t kCountOfNegation = kMinCount * kDecliningFrames.size() / 8;
  std::set<std::int32_t> cues;
  std::map<std::int32_t, std::size_t> declining;
  // Some vocabularies have another token for a word that starts a text.
  for (const std::string start : {"", " "}) {
    std::map<std::int32_t, std::size_t> counts;
    for (const char* frame : kDecliningFrames)
      count_tokens(tokenizer.encode(start + in_frame(frame, "")), kMinCount, counts);
    const std::map<std::int32_t, std::size_t> in_frames = counts;
    for (const char* sentence : kDecliningSentences)
      count_tokens(tokenizer.encode(start + sentence), 1, counts);
    for (const char* frame : kPlainFrames) {
      for (const std::int32_t id : tokenizer.encode(start + in_frame(frame, ""))) counts.erase(id);
    }
    for (const auto& [id, count] : in_frames) {
      if (count >= kCountOfNegation && counts.contains(id)) cues.insert(id);
    }
    declining.merge(counts);
  }
  std::map<std::int32_t, std::size_t> usual;
  for (const inference::Prompt& example : examples) count_tokens(example.ids, 1, usual);

  for (const auto& [id, count] : declining) {
    if (count >= kMinCount && count * examples.size() > kTimesAsOften * usual[id] * kTexts) cues.insert(id);
  }
  return {cues.begin(), cues.end()};
}

}  // namespace turnout::routing

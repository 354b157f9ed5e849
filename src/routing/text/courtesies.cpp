#include "routing/text/courtesies.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <memory>
#include <new>
#include <optional>
#include <string>

namespace turnout::routing {
namespace {

// The patterns work on bytes, so any input is valid. They would sooner leave a courtesy, which costs little,
// than cut a request. People write requests in capitals too, so a capitalised word is taken for a name only
// where someone is addressed or signs, and never in a statement such as "I'm Locked Out".
constexpr std::string_view kParts = R"((?(DEFINE)
  (?<name> (?! (?:i|please|can|could|now|also|but|my|what|how|when|where|why|help)\b )
           (?-i: (?:[A-Z]|[\xC3-\xC5][\x80-\xBF]) (?: [a-z\x80-\xFF] [\w\x80-\xFF'-]*+ | '[A-Z]\w++ | \. ) ) )
  (?<stop> \h*+ (?:[,.!:;\r\n]|-+\s|\xE2\x80[\x93\x94]) )
  (?<gap> (?:[\s,.!:;|/()&~-]|\xE2\x80[\x93\x94]|\xF0\x9F..)*+ )
  (?<is> (?:'|\xE2\x80\x99)? (?:s|re|m) | \h (?:is|are|am) )
))";

constexpr std::string_view kGreeting = R"(
  (?(DEFINE)
    (?<addressee> (?: there|team|all|every(?:one|body)|folks|guys|y'?all|again|sir|madam|or|customer|service|support
                    | care|friends?|colleagues?|help\h?desk|assistant|bot|mate|to\hyou )\b | (?:mrs?|ms|dr)\b\.? )
    (?<time> day|week|weekend|morning|today )
    (?<pleasantry>
        (?:i\h)? (?:hope|trust) \h (?:that\h)?
          (?: (?: you(?&is)? (?:\hall)? | (?:all|every(?:thing|one)|things|your\h(?&time)) (?&is)
                | this (?:\h\w++)? \hfinds\hyou ) (?:\h(?:doing|going|keeping))? \h (?:well|good|great|fine|okay|ok)
            | you (?:(?&is)\hhaving|\hhad|\hhave) \ha\h (?:good|great|nice|lovely) \h (?&time) ) (?:\htoday)? \b
      | (?:i(?&is)\h)? (?:sorry|apologies) \h (?:to|for) \h (?:bother|trouble|disturb|bug)\w*
          (?:\hyou)? (?:\hagain)? (?:,?\hbut)? \b
      | (?:i\h(?:have|had|got)\ha\h|just\ha\h|a\h)? quick \h (?:question|one|request|favou?r) (?:\hfor\hyou)? \b
      | (?:i\hhave\ha\hquestion|excuse\hme) (?=(?&stop)) )
    (?<small_talk>
        how (?&is) \h (?:you|it|things) (?:\h(?:doing|going))? (?:\htoday)? \h*[?,.!]
      | (?:thanks|thank\hyou) \hfor\h (?:(?:your|the)\h(?:quick\h)?(?:reply|response|help)|getting\hback\hto\hme)
          (?=(?&stop)) ) )
  ^ \s*+ (?:
    (?: (?: hi+|hiya|hello+|hey+|heya|howdy|yo|greetings|dear|good\h(?:morning|afternoon|evening|day)
          | to\hwhom\hit\hmay\hconcern ) \b(?![-'])
      | (?:morning|afternoon|evening|team|folks|all) (?=\h*[,!]) )
    (?: [\h/]++ (?&addressee) )*+
    (?: \h++ (?&name) (?=(?&stop)) | (?! \h++ (?&name) ) )
    (?: (?&gap) (?&small_talk) )*+ (?&gap)
  | (?&pleasantry) (?&gap) )++ )";

constexpr std::string_view kSignature = R"(
  (?(DEFINE)
    (?<thanks>
      (?: (?:many\h|with\h)? (?:thanks|thank\hyou|thx)
        | (?:i\h|i'd\h|i\hwould\h)? (?:really\h)? appreciate\h(?:it|(?:your|the|any)\hhelp)
        | (?:(?:any|your)\hhelp\h(?:is|would\hbe)\h(?:much\h|greatly\h)?|much\h) appreciated )
      (?: \h (?: (?:so|very)\hmuch | a\h(?:lot|bunch|million|ton) | again | in\hadvance | kindly | all | team
               | for\h(?:all\h)?(?:your|the|any)\h(?:help|time|assistance|support|attention|patience)
                   (?:\hwith\hthis)? ) )*+ \b )
    (?<farewell>
      (?: (?:with\h)? (?:best\h|kind(?:est)?\h|warm(?:est)?\h)? regards | best\hwishes | all\hthe\hbest | cheers
        | warmly | (?:yours\h)? sincerely (?:\hyours)? | yours\h(?:truly|faithfully) | respectfully | take\hcare
        | talk\hsoon | (?-i:Best|Yours|BR)(?=\h*[,\r\n])
        | have\ha\h(?:nice|great|good|lovely|wonderful)\h(?:day|one|weekend|week|evening)
        | (?:i\h)? look(?:ing)?\hforward\hto\h(?:hearing\h(?:back|from\hyou)|your\h(?:reply|response))
        | (?:sent\hfrom\hmy|get\houtlook\hfor) (?:\h\w++){1,3} ) \b )
    (?<sign_off> (?: (?&thanks) | (?&farewell) ) (?:\hand\h (?&sign_off))? )
    (?<detail> (?&name) | (?-i:[A-Z]{2,4})\b | [\w.+-]*+@[\w.-]++ | (?:www\.|https?:)\S++ | [+\#]?\d++
             | (?:from|in)\h\w++ | (?:at|of|and|the|team|department|ext|tel|van|von|de|der)\b )
    (?<person> (?: (?:mrs?|ms|dr)\b\.?\h | (?-i:[A-Z])\.\h )*+ (?&name) (?:\h (?: (?&name) | (?-i:[A-Z])\b ))? )
    (?<block> (?&person) (?: \h*+[,|\r\n] (?&gap) (?: (?: (?&sign_off) | (?&detail) ) (?&gap) ){0,30}+ | (?&gap) ) )
    (?<sign_offs> (?: (?&sign_off) (?&gap) )++ ) )
    (?: \n\h*+--\h*+\r?\n | \s--\h*+ | (?<=[.?!])\h++-\h*+ ) (?&block) \z
  # In running text it starts a sentence, or is signed.
  | (?: (?<=[.?!\n]) \h*+ | (?<=\h) (?<!\ba\h|\bto\h|\bsay\h|\bnot\h|\bmy\h) (?=(?-i:[A-Z])) )
      (?&sign_offs) (?: (?&block) | (?<=,\s) \w++ (?&gap) )? \z
  | \b (?:thanks|thank\hyou) (?:\hso\hmuch)? \hin\hadvance (?&gap) \z )";

// How far into each end of a text the patterns look, which also bounds their work.
constexpr std::size_t kGreetingBytes = 300;
constexpr std::size_t kSignatureBytes = 1500;

class Regex {
 public:
  explicit Regex(std::string_view pattern) {
    const std::string source = std::string(kParts) + std::string(pattern);
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                              PCRE2_EXTENDED | PCRE2_CASELESS, &error, &offset, nullptr));
    if (!code_) throw std::bad_alloc();  // the patterns are fixed, so nothing else can fail
    pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
  }

  // The first match that starts at `from` or later.
  std::optional<std::string_view> find(std::string_view text, std::size_t from) const {
    thread_local const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(
        pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
    const auto* subject = reinterpret_cast<PCRE2_SPTR>(text.data());
    if (text.empty() || pcre2_match(code_.get(), subject, text.size(), from, 0, match.get(), nullptr) < 0)
      return std::nullopt;
    const PCRE2_SIZE* span = pcre2_get_ovector_pointer(match.get());
    return text.substr(span[0], span[1] - span[0]);
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

bool has_words(std::string_view text) {
  return std::any_of(text.begin(), text.end(),
                     [](unsigned char c) { return c >= 'A' || (c >= '0' && c <= '9'); });
}

std::string_view without_signature(std::string_view text) {
  static const Regex signature(kSignature);
  const auto found = signature.find(text, text.size() - std::min(text.size(), kSignatureBytes));
  if (!found) return text;
  const std::string_view before = text.substr(0, text.size() - found->size());
  const std::string_view body = before.substr(0, before.find_last_not_of(" \t\r\n,-") + 1);
  return has_words(body) ? body : text;
}

std::string_view without_greeting(std::string_view text) {
  static const Regex greeting(kGreeting);
  const auto found = greeting.find(text.substr(0, kGreetingBytes), 0);
  return found && has_words(text.substr(found->size())) ? text.substr(found->size()) : text;
}

}  // namespace

std::string_view without_courtesies(std::string_view text) {
  return without_greeting(without_signature(text));
}

}  // namespace turnout::routing

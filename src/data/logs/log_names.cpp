#include "data/logs/log_names.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "data/tables/names.h"

namespace turnout::data {
namespace {

// Each word of these lists is between spaces.
constexpr std::array<std::pair<LogRole, std::string_view>, 11> kLogWords = {{
    {LogRole::kText, " content body msg messagebody messagecontent textcontent "},
    {LogRole::kHolder,
     " request req body requestbody payload jsonpayload json data input inputs params kwargs message event "
     "source fields attributes proxyserverrequest "},
    {LogRole::kTranscript,
     " conversations conversation chatmessages turns dialog dialogue transcript contents "},
    {LogRole::kRows, " data rows records items results logs decisions "},
    {LogRole::kSpeaker,
     " sender speaker author from direction sentby participant sendertype senderrole authortype authorrole "
     "speakerrole participanttype participantrole messagedirection messagerole "},
    {LogRole::kRole, " role "},
    {LogRole::kKind, " type messagetype usertype source actor user who "},
    {LogRole::kIsCustomer, " inbound incoming isinbound isincoming iscustomer fromcustomer isuser fromuser "},
    {LogRole::kIsAgent,
     " outbound outgoing isoutbound isoutgoing isagent fromagent isbot frombot fromme isfromme "},
    {LogRole::kConversation,
     " conversationid conversation convid sessionid session chatid chat threadid thread ticketid ticket "
     "dialogid dialogueid "},
    {LogRole::kTime, " timestamp time ts date datetime createdat created createtime sentat "},
}};

constexpr std::string_view kCustomerWords =
    " user enduser human customer client visitor guest contact lead caller requester prompter patient "
    "inbound "
    "incoming in received ";
// These also count as a part of a name, as in "Support Bot".
constexpr std::string_view kAgentWords = " assistant agent bot chatbot operator support staff ";
constexpr std::string_view kOtherAgentWords =
    " ai model gpt chatgpt admin advisor rep outbound outgoing out sent ";
constexpr std::string_view kSystemWords =
    " system developer tool function observation functioncall note event activity ";

bool lists_word(std::string_view list, const std::string& word) {
  return list.find(' ' + word + ' ') != std::string_view::npos;
}

}  // namespace

bool has_log_role(std::string_view name, LogRole role) {
  return lists_word(std::ranges::find(kLogWords, role, &std::pair<LogRole, std::string_view>::first)->second,
                    heading_key(name));
}

std::optional<int> text_rank(std::string_view name) {
  constexpr int kVagueRank = 3;
  const Heading heading = heading_of(name);
  if (heading.role == Role::kText || heading.role == Role::kMessages) return heading.rank;
  return has_log_role(name, LogRole::kText) ? std::optional(kVagueRank) : std::nullopt;
}

bool is_known_column(std::string_view name) {
  const std::string word = heading_key(name);
  return word == "id" || word == "userid" || heading_of(name).role != Role::kOther ||
         std::ranges::any_of(kLogWords, [&](const auto& words) { return lists_word(words.second, word); });
}

Side side_of(const Value& speaker) {
  for (const std::string_view key : {"role", "type"}) {
    if (const Value* inner = speaker.get(key)) return side_of(*inner);
  }
  std::string words = folded(speaker.text);
  std::ranges::replace_if(words, [](char c) { return is_ascii(c) && !is_ascii_letter(c); }, ' ');
  std::string joined = words;
  std::erase(joined, ' ');
  if (lists_word(kCustomerWords, joined)) return Side::kCustomer;
  if (lists_word(kSystemWords, joined)) return Side::kSystem;
  if (lists_word(kOtherAgentWords, joined)) return Side::kAgent;
  const auto is_agent = [](std::string_view word) { return lists_word(kAgentWords, std::string(word)); };
  return std::ranges::any_of(split(words, ' '), is_agent) ? Side::kAgent : Side::kUnknown;
}

}  // namespace turnout::data

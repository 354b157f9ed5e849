// What the gateway reads from clients and upstreams: a request's body, its texts, and a reply in parts.
#include "base/json.h"
#include "base/utf8.h"
#include "fuzz.h"
#include "server/gateway/chat_request.h"
#include "server/gateway/pieces.h"
#include "server/gateway/reply_reader.h"

namespace turnout::fuzz {
namespace {

using namespace server::gateway;

void check_cuts(const std::string& text) {
  std::string joined;
  for (const std::string_view piece : pieces_of(text, 24)) {
    require(piece.size() < text.size() && is_valid_utf8(piece));
    joined += piece;
  }
  require(joined.empty() || joined == text);
  for (const std::string_view sentence : sentences_of(text))
    require(sentence.size() < text.size() && is_valid_utf8(sentence));
}

// Another parser must see the new model, and no other change, in the body that would be relayed.
void check_model(std::string body, const ChatRequest& request) {
  auto expected = Json::parse(body, nullptr, false);
  if (expected.is_discarded()) return;
  require(expected.at("model") == request.model);
  expected["model"] = "other";
  require(Json::parse(body.replace(request.model_at, request.model_bytes, R"("other")")) == expected);
}

void check_request(std::string_view body, Protocol protocol) {
  ChatRequest request;
  if (!succeeds([&] { request = read_chat_request(body, protocol, true); })) return;
  check_model(std::string(body), request);
  for (const std::string& text : request.texts) check_cuts(text);
  require(read_chat_request(body, protocol, false).conversation == request.conversation);
}

void check_reply(std::string_view reply, bool is_event_stream) {
  ReplyReader whole(is_event_stream);
  ReplyReader by_byte(is_event_stream);
  std::vector<ReplyReader::Id> ids;
  for (const char c : reply) std::ranges::move(by_byte.read({&c, 1}), std::back_inserter(ids));
  require(whole.read(reply) == ids && ids.size() <= ReplyReader::kMostIds);
  require(whole.usage().input == by_byte.usage().input && whole.usage().output == by_byte.usage().output);
}

}  // namespace

void try_input(std::string_view input) {
  for (const Protocol protocol : {Protocol::kChat, Protocol::kResponses}) check_request(input, protocol);
  for (const bool is_event_stream : {false, true}) check_reply(input, is_event_stream);
}

}  // namespace turnout::fuzz

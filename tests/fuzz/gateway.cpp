// What the gateway reads from clients and upstreams: a request's body, its texts, and a reply in parts.
#include "base/json.h"
#include "base/utf8.h"
#include "fuzz.h"
#include "serving/gateway/chat_request.h"
#include "serving/gateway/reply_reader.h"
#include "serving/screen/decoding.h"
#include "serving/screen/pieces.h"

namespace turnout::fuzz {
namespace {

using namespace serving::gateway;

void check_cuts(const std::string& text) {
  for (const serving::screen::Span& run : serving::screen::base64_runs(text))
    require(is_valid_utf8(serving::screen::decoded_text(run.in(text)).value_or("")));
  for (const serving::screen::Span& block : serving::screen::blocks_of(text, {0, text.size()})) {
    const serving::screen::PlainText plain(block.in(text));
    const serving::screen::Pieces pieces(plain.text());
    std::string joined;
    for (const serving::screen::Piece& passage : pieces.passages()) joined += passage.span.in(plain.text());
    require(joined == plain.text());
    for (const serving::screen::Piece& piece : pieces.clauses_and_windows())
      require(is_valid_utf8(piece.span.in(plain.text())) && plain.in_source(piece.span).end <= block.size());
  }
}

// Another parser must see the new model, and no other change, in the body that would be relayed.
void check_model(std::string body, const ChatRequest& request) {
  auto expected = Json::parse(body, nullptr, false);
  if (expected.is_discarded()) return;
  require(expected.at("model") == request.model);
  expected["model"] = "other";
  require(Json::parse(body.replace(request.model_at, request.model_bytes, R"("other")")) == expected);
}

void check_request(std::string_view body, const Protocol& protocol) {
  ChatRequest request;
  if (!succeeds([&] { request = read_chat_request(body, protocol, true); })) return;
  check_model(std::string(body), request);
  for (const serving::screen::Part& part : request.parts) check_cuts(part.text);
  require(read_chat_request(body, protocol, false).conversation == request.conversation);
}

void check_reply(std::string_view reply, const Protocol& protocol, bool is_event_stream) {
  ReplyReader whole(protocol, is_event_stream);
  ReplyReader by_byte(protocol, is_event_stream);
  std::vector<ReplyReader::Id> ids;
  for (const char c : reply) std::ranges::move(by_byte.read({&c, 1}), std::back_inserter(ids));
  require(whole.read(reply) == ids && ids.size() <= ReplyReader::kMaxIds);
  require(whole.usage().input == by_byte.usage().input && whole.usage().output == by_byte.usage().output);
}

}  // namespace

void try_input(std::string_view input) {
  for (const Protocol* protocol : protocols()) {
    check_request(input, *protocol);
    for (const bool is_event_stream : {false, true}) check_reply(input, *protocol, is_event_stream);
  }
}

}  // namespace turnout::fuzz

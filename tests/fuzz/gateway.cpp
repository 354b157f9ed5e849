// What the gateway reads from clients and upstreams: a request's body, its texts, and a reply in parts.
#include "base/json.h"
#include "base/utf8.h"
#include "fuzz.h"
#include "serving/gateway/protocols/chat_request.h"
#include "serving/gateway/protocols/reply_reader.h"
#include "serving/gateway/upstream_body.h"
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

// Another parser must see the new model, and no other change, in the body that would be relayed. With all
// cut out that may be, the body must still be JSON.
void check_edits(const std::string& body, const ChatRequest& request) {
  BodyChanges changes{.model = "other"};
  const std::string renamed = changed_body(body, request.fields, changes);
  changes.parameters = R"({"reasoning":{"effort":"low"},"user":null})";
  for (const OptionalTool& tool : request.tools) changes.tools.push_back(tool.at);
  for (const MadeItem& item : request.items) {
    if (item.is_thought()) changes.thoughts.push_back(item.at);
  }
  const std::string cut = changed_body(body, request.fields, changes);
  auto expected = Json::parse(body, nullptr, false);
  if (expected.is_discarded()) return;
  require(request.model.empty() || expected.at("model") == request.model);
  expected["model"] = "other";
  require(Json::parse(renamed) == expected && Json::accept(cut));
}

void check_request(std::string_view body, const Protocol& protocol) {
  ChatRequest request;
  if (!succeeds([&] { request = read_chat_request(body, protocol, {.parts = true, .tools = true}); })) return;
  check_edits(std::string(body), request);
  for (const serving::screen::Part& part : request.parts) check_cuts(part.text);
  require(read_chat_request(body, protocol).conversation == request.conversation);
}

void check_reply(std::string_view reply, const Protocol& protocol, bool is_event_stream) {
  ReplyReader whole(protocol, is_event_stream);
  ReplyReader by_byte(protocol, is_event_stream);
  std::vector<ReplyReader::Id> ids;
  for (const char c : reply) std::ranges::move(by_byte.read({&c, 1}), std::back_inserter(ids));
  require(whole.read(reply) == ids);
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

#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "serving/gateway/protocols/json_edit.h"
#include "serving/gateway/protocols/protocol.h"
#include "serving/screen/rule.h"
#include "turnout/request.h"

namespace turnout::serving::gateway {

// Something in a request that an upstream made, and that another is likely to refuse.
struct MadeItem {
  enum class Kind {
    kSealedThought,  // only its maker can read it, and the conversation is whole without it
    kPlainThought,   // it has no signature, so its maker is not known, and one that signs would refuse it
    kSealedContent,  // only its maker can read it, and it stands for part of the conversation
    kReadable,       // it answers something of its maker's, and anyone can read it
  };

  Kind kind;
  std::uint64_t hash = 0;  // item_hash() of its sealed string or its id
  std::size_t at = 0;      // where the element or member starts that is cut to leave a thought out

  bool is_thought() const { return kind == Kind::kSealedThought || kind == Kind::kPlainThought; }
};

// A tool of the client's that a request could do without.
struct OptionalTool {
  RequestRoute route;
  std::size_t at = 0;  // where it starts in the body
};

// What the gateway needs to know of a request's body.
struct ChatRequest {
  std::string model;           // empty if it has none
  std::vector<Member> fields;  // all those at the top
  // The user's and the assistant's words. A tool's result is a message of the role "tool" with no content.
  Request conversation;
  std::size_t encoded_bytes = 0;  // of images, files and the like in its turns
  std::size_t text_bytes = 0;     // the rest of the body
  bool has_images = false;
  bool has_tools = false;
  std::string tool_call;          // the id that the last result answers
  std::string previous_response;  // these three name what an upstream holds
  std::string held_conversation;
  bool has_held_prompt = false;
  std::vector<MadeItem> items;
  std::string session;      // the id that its client gives all requests of a conversation
  std::string thread;       // the same for those of one agent in it
  bool is_stored = false;   // whether the upstream will store the reply
  bool is_polled = false;   // whether it keeps the reply for a while even if not
  std::string redirection;  // a field with which it asks the upstream for other models too

  // These are read only on demand.
  std::vector<screen::Part> parts;  // the whole body, for screening
  std::vector<OptionalTool> tools;
  std::set<std::string, std::less<>> named_tools;  // in the turns, or in the choice of a tool

  // No tokenizer but the upstream's could count them.
  std::int64_t estimated_tokens() const { return tokens_in(text_bytes); }
};

struct Demands {
  bool parts = false;
  bool tools = false;
};

inline constexpr std::size_t kMaxMessages = 32'768;

// Throws a Refusal unless the body is a JSON object within the limits, with a model if the protocol needs
// one. Other faults are left for the upstream to refuse.
ChatRequest read_chat_request(std::string_view body, const Protocol& protocol, Demands demands = {});

// The protocol that a saved body is in, as far as its fields tell. Null if it is no request.
const Protocol* protocol_of_body(std::string_view body);

// The parts of a request's body in any protocol, or of anything else as one user's message.
std::vector<screen::Part> parts_to_screen(std::string_view text);

}  // namespace turnout::serving::gateway

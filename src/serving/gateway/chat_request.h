#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "serving/gateway/protocol.h"
#include "serving/screen/rule.h"
#include "turnout/request.h"

namespace turnout::serving::gateway {

// What the gateway needs to know of a request's body.
struct ChatRequest {
  std::string model;
  std::size_t model_at = 0;  // where its JSON string is in the body, with the quotes
  std::size_t model_bytes = 0;
  // The user's and the assistant's words. A tool's result is a message of the role "tool" with no content.
  Request conversation;
  std::vector<screen::Part> parts;  // the whole body, if it is to be screened
  std::size_t encoded_bytes = 0;    // of images, files and the like in its turns
  std::size_t text_bytes = 0;       // the rest of the body
  bool has_images = false;
  bool has_tools = false;
  std::string tool_call;          // the id that the last result answers
  std::string previous_response;  // these two name what an upstream holds
  std::string held_conversation;
  bool is_stored = false;   // whether the upstream will store the reply
  std::string redirection;  // a field with which it asks the upstream for other models too
};

inline constexpr std::size_t kMaxMessages = 32'768;

// Throws a Refusal unless the body is a JSON object with a model, within the limits. Other faults are left
// for the upstream to refuse.
ChatRequest read_chat_request(std::string_view body, const Protocol& protocol, bool wants_parts);

// The parts of a request's body in any protocol, or of anything else as one user's message.
std::vector<screen::Part> parts_to_screen(std::string_view text);

}  // namespace turnout::serving::gateway

// What every protocol's reader of requests is made of. simdjson is slow to compile, so this is for source
// files.
#pragma once

#include <span>

#include "serving/gateway/protocols/json_walk.h"

namespace turnout::serving::gateway {

// A turn, or a part of its content. The strings last as long as the parser.
struct Block {
  std::size_t at = 0;  // where it starts in the body, with its key if it has one
  bool is_object = false;
  std::string_view type{};
  std::string_view role{};
  std::string_view id{};
  std::string_view call{};  // the id of the call that it makes or answers
  std::string_view text{};
  bool is_sealed = false;
  std::vector<Block> content{};
};

class BodyReader {
 public:
  BodyReader(const char* json, const Vocabulary& names, Demands demands)
      : json_(json), names_(names), demands_(demands) {}

  // Calls `take` for each item of the field, or for its one value, once it has noted the images and the
  // sealed strings in it. Throws a Refusal past the limits.
  void read_turns(const Field& turns, void (*take)(const Block&, BodyReader&));
  // Reads "tools" and "tool_choice", which are much alike in all protocols. It ignores other fields.
  void read_tools(const Field& field);

  // Adds the words of a user's or an assistant's message. Of a user's, it leaves out an agent's notices.
  void add_message(std::string_view role, std::span<const Block> parts);
  void add_result(std::string_view call);
  void add_item(MadeItem::Kind kind, std::string_view identity, std::size_t at = 0);
  std::size_t offset_of(std::string_view token) const { return token.data() - json_; }
  // Of its first quote. Call it before the key is unescaped.
  std::size_t offset_of(const simdjson::ondemand::field& field) const {
    return field.key().raw() - 1 - json_;
  }

  ChatRequest request;

 private:
  bool read_block(Value& value, Block& block, bool is_kept, int depth);
  bool read_object(Value& object, Block& block, bool is_kept, int depth);
  void add_part(Block& block, Block part);
  void read_tool(Value& tool);
  void note_names(Value& value, std::string_view key, int depth);
  void note_name(std::string_view key, std::string_view name);

  const char* json_;
  const Vocabulary& names_;
  const Demands demands_;
  std::size_t blocks_ = 0;
};

}  // namespace turnout::serving::gateway

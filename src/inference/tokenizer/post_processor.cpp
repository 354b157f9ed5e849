#include "inference/tokenizer/components.h"
#include "inference/tokenizer/vocabulary.h"

namespace turnout::inference {
namespace {

constexpr std::size_t kMaxFrameIds = 4096;

Frame read_template(JsonView processor) {
  const JsonView single = processor.at("single");
  Frame frame;
  int texts = 0;
  single.each_item([&](JsonView piece) {
    if (const auto text = piece.find("Sequence")) {
      if (text->at("id").string() != "A") text->at("id").refuse();
      ++texts;
      return;
    }
    const std::string_view name = piece.at("SpecialToken").at("id").string();
    std::vector<TokenId>& side = texts == 0 ? frame.prefix : frame.suffix;
    processor.at("special_tokens").at(name).at("ids").each_item([&](JsonView id) {
      if (side.size() == kMaxFrameIds)
        single.refuse("a template of over " + std::to_string(kMaxFrameIds) + " ids");
      side.push_back(read_token_id(id));
    });
  });
  if (texts != 1) single.refuse("a template that does not hold the text exactly once");
  return frame;
}

Frame read_sequence(JsonView processor) {
  Frame frame;
  processor.at("processors").each_item([&](JsonView step) {
    Frame added = read_post_processor(step);
    if (added.prefix.empty() && added.suffix.empty()) return;
    if (!frame.prefix.empty() || !frame.suffix.empty())
      step.refuse("a second post-processor that adds tokens");
    frame = std::move(added);
  });
  return frame;
}

}  // namespace

Frame read_post_processor(JsonView processor) {
  const std::string_view type = processor.at("type").string();
  if (type == "TemplateProcessing") return read_template(processor);
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    return {{read_token_id(processor.at("cls").of_pair(1))}, {read_token_id(processor.at("sep").of_pair(1))}};
  }
  // It changes only the tokens' offsets.
  if (type == "ByteLevel") return {};
  if (type == "Sequence") return read_sequence(processor);
  processor.at("type").refuse();
}

}  // namespace turnout::inference

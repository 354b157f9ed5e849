// Templates are Jinja programs. We do not run them, but recognise a family by the strings that they hold.
#include "inference/model/chat_frame.h"

#include <algorithm>
#include <optional>
#include <string>

#include "base/fail.h"

namespace turnout::inference {
namespace {

using Strings = std::vector<std::string>;

// Llama's template writes today's date, and this one if it has no clock. A router must not change overnight.
constexpr std::string_view kLlamaDate = "26 Jul 2024";

struct Template {
  std::string code;  // without its comments and strings
  Strings strings;
  Strings answer_start;  // the strings after the last mention of add_generation_prompt

  bool mentions(std::string_view text) const { return code.find(text) != std::string::npos; }
  const std::string* find(std::string_view start, std::string_view end = {}) const {
    const auto found = std::ranges::find_if(
        strings, [&](const std::string& text) { return text.starts_with(start) && text.ends_with(end); });
    return found == strings.end() ? nullptr : &*found;
  }
};

struct FrameText {
  std::string prefix, suffix;
  Strings markers;  // each must be one token
};

// Removes a quoted string from the start of `source`, and returns its value.
std::optional<std::string> take_string(std::string_view& source) {
  constexpr std::string_view kEscaped = "nrt\\'\"";
  constexpr std::string_view kMeant = "\n\r\t\\'\"";
  std::string value;
  for (std::size_t i = 1; i < source.size(); ++i) {
    if (source[i] == source[0]) {
      source.remove_prefix(i + 1);
      return value;
    }
    if (source[i] != '\\') {
      value += source[i];
    } else if (i + 1 < source.size() && kEscaped.find(source[i + 1]) != std::string_view::npos) {
      value += kMeant[kEscaped.find(source[++i])];
    } else {
      break;
    }
  }
  return std::nullopt;
}

// Returns nothing if the template writes text from outside its tags, which no family that we know does.
std::optional<Template> scan(std::string_view source) {
  Template scanned;
  for (bool in_tag = false; !source.empty();) {
    if (in_tag && (source[0] == '\'' || source[0] == '"')) {
      const auto value = take_string(source);
      if (!value) return std::nullopt;
      scanned.strings.push_back(*value);
      scanned.answer_start.push_back(*value);
    } else if (in_tag ? source.starts_with("}}") || source.starts_with("%}")
                      : source.starts_with("{{") || source.starts_with("{%")) {
      in_tag = !in_tag;
      source.remove_prefix(2);
    } else if (!in_tag && source.starts_with("{#")) {
      const std::size_t end = source.find("#}");
      if (end == std::string_view::npos) return std::nullopt;
      source.remove_prefix(end + 2);
    } else {
      if (!in_tag && static_cast<unsigned char>(source[0]) > ' ') return std::nullopt;
      if (source.starts_with("add_generation_prompt")) scanned.answer_start.clear();
      scanned.code += source[0];
      source.remove_prefix(1);
    }
  }
  return scanned;
}

// SmolLM2, Qwen2.5 and Qwen3.
std::optional<FrameText> as_chatml(const Template& source) {
  const std::string answer = "<|im_start|>assistant\n";
  const std::string no_thoughts = "<think>\n\n</think>\n\n";
  const bool thinks =
      source.answer_start == Strings{answer, no_thoughts} && source.mentions("enable_thinking is false");
  if (!thinks && source.answer_start != Strings{answer}) return std::nullopt;
  // Refuse related templates that start with another token, or build their system message from pieces.
  for (const std::string_view word : {"bos_token", "set system", "default_system", "strftime_now"}) {
    if (source.mentions(word)) return std::nullopt;
  }
  const std::string system_start = "<|im_start|>system\n";
  const std::string* system = source.find(system_start, "<|im_end|>\n");
  const auto is_unfinished = [&](const std::string& text) {
    return text.starts_with(system_start) && text != system_start;
  };
  if (system == nullptr && std::ranges::any_of(source.strings, is_unfinished)) return std::nullopt;
  return FrameText{(system != nullptr ? *system : "") + "<|im_start|>user\n",
                   "<|im_end|>\n" + answer + (thinks ? no_thoughts : ""),
                   {"<|im_start|>", "<|im_end|>"}};
}

std::optional<FrameText> as_llama3(const Template& source) {
  const auto header = [](std::string_view role) {
    return fmt::format("<|start_header_id|>{}<|end_header_id|>\n\n", role);
  };
  const std::string* knowledge = source.find("Cutting Knowledge Date: ", "\n");
  if (source.answer_start != Strings{header("assistant")} || knowledge == nullptr ||
      source.find("Today Date: ") == nullptr || !source.mentions("bos_token")) {
    return std::nullopt;
  }
  return FrameText{fmt::format("<|begin_of_text|>{}{}Today Date: {}\n\n<|eot_id|>{}", header("system"),
                               *knowledge, kLlamaDate, header("user")),
                   "<|eot_id|>" + header("assistant"),
                   {"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"}};
}

std::optional<FrameText> as_phi3(const Template& source) {
  if (source.answer_start != Strings{"<|assistant|>\n"} || source.find("<|user|>\n") == nullptr ||
      source.find("<|end|>\n") == nullptr || source.mentions("bos_token")) {
    return std::nullopt;
  }
  return FrameText{"<|user|>\n", "<|end|>\n<|assistant|>\n", {"<|user|>", "<|end|>", "<|assistant|>"}};
}

std::optional<FrameText> recognise(std::string_view source) {
  const auto scanned = scan(source);
  if (!scanned || !scanned->mentions("add_generation_prompt")) return std::nullopt;
  for (const auto family : {as_chatml, as_llama3, as_phi3}) {
    if (auto text = family(*scanned)) return text;
  }
  return std::nullopt;
}

}  // namespace

ChatFrame chat_frame(const Model& model, const ProgressCallback& progress) {
  const std::string& id = model.id;
  const ChatFormat format = model.backend->chat_format(progress);
  if (format.frame) return *format.frame;
  if (!format.jinja) {
    fail<UsageError>("{}: has no chat template; read prompts bare, or choose an instruction-tuned model", id);
  }
  const auto text = recognise(*format.jinja);
  if (!text) {
    fail<UsageError>(
        "{}: its chat template is not that of SmolLM2, Qwen2.5, Qwen3, Llama 3.2 or Phi-3.5; read prompts "
        "bare, or choose one of those",
        id);
  }
  for (const std::string& marker : text->markers) {
    const std::vector<TokenId> ids = model.tokenizer.encode_trusted(marker);
    if (ids.size() != 1 || static_cast<std::size_t>(ids[0]) >= model.shape.vocabulary) {
      fail<UsageError>("{}: lacks the token {} of its chat template; read prompts bare", id, marker);
    }
  }
  return {model.tokenizer.encode_trusted(text->prefix), model.tokenizer.encode_trusted(text->suffix)};
}

}  // namespace turnout::inference

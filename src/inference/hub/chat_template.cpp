#include "base/json.h"
#include "inference/hub/model_files.h"
#include "inference/hub/model_source.h"

namespace turnout::inference {
namespace {

constexpr const char* kTemplateFile = "chat_template.jinja";
constexpr const char* kTokenizerConfigFile = "tokenizer_config.json";

std::string checked_text(const ModelSource& source, const std::string& file) {
  source.checked_sha256(file);
  return source.read_text(file);
}

std::optional<std::string> template_in_config(const ModelSource& source) {
  const Json config = parse_json(checked_text(source, kTokenizerConfigFile),
                                 (source.folder() / kTokenizerConfigFile).string());
  const auto entry = config.find("chat_template");
  if (entry == config.end()) return std::nullopt;
  if (entry->is_string()) return entry->get<std::string>();
  // Otherwise it is a list of named templates.
  for (const Json& named : *entry) {
    if (named.is_object() && named.value("name", Json()) == "default" &&
        named.value("template", Json()).is_string()) {
      return named["template"].get<std::string>();
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> chat_template(const ModelFiles& model, const ProgressCallback& progress) {
  if (!model.origin) return std::nullopt;
  ModelSource source(*model.origin, progress);
  // The template file overrides the config. Cached files come first, so that they need no request.
  if (!source.has(kTemplateFile) && source.has(kTokenizerConfigFile)) {
    if (auto found = template_in_config(source)) return found;
  }
  if (source.fetch(kTemplateFile)) return checked_text(source, kTemplateFile);
  return source.fetch(kTokenizerConfigFile) ? template_in_config(source) : std::nullopt;
}

}  // namespace turnout::inference

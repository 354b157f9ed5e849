#include "inference/model/backbone_record.h"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "base/fail.h"
#include "base/utf8.h"
#include "inference/engine/config.h"

namespace turnout::inference {
namespace {

constexpr std::size_t kShownBytes = 200;

// Turns "smollm2-135m-instruct.q4_k_m.gguf" into "smollm2-135m-instruct".
std::string_view without_gguf_ending(std::string_view name) {
  if (!name.ends_with(".gguf")) return name;
  name.remove_suffix(std::string_view(".gguf").size());
  const std::size_t cut = name.find_last_of("-.");
  if (cut == std::string_view::npos) return name;
  const std::string_view type = name.substr(cut + 1);
  const std::string_view kind = type.substr(0, type.find_first_of("0123456789"));
  const bool is_type =
      kind != type && (kind == "q" || kind == "iq" || kind == "f" || kind == "fp" || kind == "bf");
  return is_type ? name.substr(0, cut) : name;
}

// Reduces a hub id, a folder, a snapshot in the hub's cache or a file to the part that names the model.
std::string key_of(std::string_view model) {
  const std::string lower = ascii_lowercase(model);
  std::string_view name = lower;
  name = name.substr(0, name.find_last_not_of('/') + 1);
  if (const std::size_t snapshots = name.rfind("/snapshots/");
      !name.ends_with(".gguf") && snapshots != std::string_view::npos && name.find("/models--") < snapshots) {
    name = name.substr(0, snapshots);
    name.remove_prefix(name.rfind("--") + 2);
  }
  if (!name.starts_with('/')) name = name.substr(0, name.find('@'));
  std::string key(without_gguf_ending(name.substr(name.rfind('/') + 1)));
  std::erase_if(key, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; });
  return key;
}

bool share_a_name(const BackboneRecord& a, const BackboneRecord& b) {
  for (const std::string& key : {key_of(a.info.model), key_of(a.alias)}) {
    if (!key.empty() && (key == key_of(b.info.model) || key == key_of(b.alias))) return true;
  }
  return a.info.model == b.info.model;
}

// An engine need not give every projection.
bool share_a_shape(const BackboneInfo& a, const BackboneInfo& b) {
  const auto agrees = [&](const auto& entry) {
    const auto other = b.widths.find(entry.first);
    return other == b.widths.end() || other->second == 0 || entry.second == 0 ||
           other->second == entry.second;
  };
  return a.decoder == b.decoder && a.layers == b.layers && a.vocabulary == b.vocabulary &&
         std::ranges::all_of(a.widths, agrees);
}

std::string shape_text(const BackboneInfo& info) {
  std::string widths;
  for (const auto& [site, width] : info.widths)
    widths += fmt::format("{}{}", widths.empty() ? "" : "/", width);
  return fmt::format("{} {} layers, the widths {} and {} tokens", info.layers,
                     info.decoder ? "decoder" : "encoder", widths, info.vocabulary);
}

}  // namespace

BackboneRecord own_record(const std::string& model, const ModelShape& shape, Precision precision) {
  BackboneInfo info{kOwnEngine,
                    model,
                    precision == Precision::kInt8 ? "int8" : "f32",
                    "",
                    shape.decoder,
                    shape.layers,
                    shape.max_tokens,
                    shape.vocabulary};
  for (std::size_t site = 0; site < kSiteCount; ++site) {
    if (shape.widths[site] > 0) info.widths[static_cast<TapSite>(site)] = shape.widths[site];
  }
  return {info};
}

ModelShape shape_of(const BackboneInfo& info) {
  constexpr int kMaxLayers = 1024;
  constexpr std::size_t kMaxWidth = std::size_t{1} << 20;
  constexpr std::size_t kMaxVocabulary = std::size_t{1} << 24;
  for (const std::string* text : {&info.engine, &info.model, &info.number_type}) {
    if (text->empty() || !is_valid_utf8(*text) || !is_valid_utf8(info.checksum))
      fail<UsageError>("the backbone's engine, model or number type is empty or not UTF-8; name all three");
  }
  // "cpu" is how router files name ours.
  if (info.engine == kOwnEngine || info.engine == "cpu")
    fail<UsageError>("the engine's name '{}' is taken by our own; choose another", info.engine);
  const auto check = [](std::string_view what, auto value, decltype(value) max) {
    if (value < 1 || value > max)
      fail<UsageError>("the backbone's {} is {}; give a number from 1 to {}", what, value, max);
  };
  ModelShape shape{info.decoder, info.layers, std::min(info.max_tokens, engine::kMaxTokens), info.vocabulary};
  for (const auto& [site, width] : info.widths) {
    if (static_cast<std::size_t>(site) >= kSiteCount) fail<UsageError>("the backbone has a width of no site");
    if (width > 0) check("width", width, kMaxWidth);
    shape.widths[static_cast<std::size_t>(site)] = width;
  }
  check("number of layers", shape.layers, kMaxLayers);
  check("token limit", shape.max_tokens, engine::kMaxTokens);
  check("vocabulary", shape.vocabulary, kMaxVocabulary);
  check("hidden width", shape.width(Site::kHidden), kMaxWidth);
  return shape;
}

void check_same_model(const BackboneRecord& maker, const BackboneRecord& runner) {
  const BackboneInfo& was = maker.info;
  const BackboneInfo& is = runner.info;
  const bool have_checksums = !was.checksum.empty() && !is.checksum.empty() && was.engine == is.engine &&
                              was.number_type == is.number_type;
  const std::string made_with = excerpt(was.model, kShownBytes);
  const std::string offered = excerpt(is.model, kShownBytes);
  if (!(have_checksums && was.checksum == is.checksum) && !share_a_name(maker, runner)) {
    fail("was made with the model {}, not {}; use that one, under that name, or train the router again",
         made_with, offered);
  }
  if (was.layers > 0 && !share_a_shape(was, is)) {
    fail("was made with a model of {}, and {} has {}; use {}, or train the router again", shape_text(was),
         offered, shape_text(is), made_with);
  }
  if (have_checksums && was.checksum != is.checksum) {
    fail("was made with other weights than those of {}; restore them, or train the router again", offered);
  }
}

}  // namespace turnout::inference

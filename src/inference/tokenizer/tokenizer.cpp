#include "inference/tokenizer/tokenizer.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "base/utf8.h"
#include "inference/tokenizer/added_tokens.h"
#include "inference/tokenizer/components.h"
#include "inference/tokenizer/json_view.h"
#include "inference/tokenizer/scripts.h"
#include "inference/tokenizer/unicode.h"

namespace turnout::inference {
namespace {

// Where the components allow it, a long text goes through in parts of about this size, so that nothing is
// done to what lies past the limit.
constexpr std::size_t kPartBytes = 1024;

std::string_view first_part(std::string_view text) {
  std::size_t space = text.find(' ', kPartBytes);
  while (space != std::string_view::npos && !is_ascii(text[space - 1])) space = text.find(' ', space + 1);
  return text.substr(0, space);
}

// Older files do not name the model.
std::string_view model_type(JsonView model) {
  if (const auto type = model.find("type")) return type->string();
  if (model.find("merges")) return "BPE";
  if (model.find("max_input_chars_per_word")) return "WordPiece";
  return model.at("vocab").is_array() ? "Unigram" : "WordLevel";
}

auto model_reader(JsonView model, bool byte_level) {
  const std::string_view type = model_type(model);
  if (type == "BPE") return byte_level ? &read_byte_level_bpe : &read_character_bpe;
  if (type != "WordPiece" && type != "Unigram") model.refuse(fmt::format("'{}'", excerpt(type)));
  if (byte_level) model.refuse(fmt::format("'{}' with the 'ByteLevel' pre-tokenizer", type));
  return type == "WordPiece" ? &read_word_piece : &read_unigram;
}

// The added tokens that are looked for before and after normalising.
struct Matchers {
  AddedTokenMatcher raw;
  AddedTokenMatcher normalized;

  Matchers() = default;
  explicit Matchers(const std::vector<AddedToken>& tokens) {
    std::vector<AddedToken> before;
    std::vector<AddedToken> after;
    for (const AddedToken& token : tokens) (token.normalized ? after : before).push_back(token);
    raw = AddedTokenMatcher(std::move(before));
    normalized = AddedTokenMatcher(std::move(after));
  }
};

struct Output {
  const Matchers& added;
  std::vector<TokenId> ids;
  std::size_t limit;
  const char* start = nullptr;  // of the text

  bool has_room() const { return ids.size() < limit; }
  bool add(TokenId id) {
    if (id != kNoToken) ids.push_back(id);
    return has_room();
  }
};

}  // namespace

// Each encode step hands its pieces to the next, and returns false once the output is full.
struct Tokenizer::Pipeline {
  Matchers for_users;
  Matchers trusted;  // finds the special tokens too
  std::optional<Normalizer> normalizer;
  std::optional<PreTokenizer> pre_tokenizer;
  std::unique_ptr<TokenModel> model;
  std::optional<KnownScripts> scripts;  // none for BPE, which can spell anything in bytes
  Frame frame;
  std::size_t id_bound = 0;
  bool can_cut_at_spaces = false;
  Encode foreign;  // if set, it takes the place of all the steps

  Pipeline() = default;
  explicit Pipeline(JsonView file) {
    if (const auto part = file.find("normalizer")) normalizer = read_normalizer(*part);
    if (const auto part = file.find("pre_tokenizer")) pre_tokenizer = read_pre_tokenizer(*part);
    // The reference goes by offsets into the raw text, which our normalisers do not keep.
    if (normalizer && pre_tokenizer && pre_tokenizer->split_start)
      file.at("pre_tokenizer").refuse("'prepend_scheme: first' after a normalizer");
    if (const auto part = file.find("post_processor")) frame = read_post_processor(*part);
    const auto read_model = model_reader(file.at("model"), pre_tokenizer && pre_tokenizer->is_byte_level);

    Vocabulary vocabulary(file.at("model").at("vocab"));
    id_bound = vocabulary.id_bound();
    for (const auto* side : {&frame.prefix, &frame.suffix}) {
      for (const TokenId id : *side) {
        vocabulary.set_control(id, true);
        cover(id);
      }
    }
    if (const auto part = file.find("added_tokens"))
      add_tokens(read_added_tokens(*part, vocabulary), vocabulary);
    if (model_type(file.at("model")) != "BPE") scripts.emplace(vocabulary.text());
    model = read_model(file.at("model"), std::move(vocabulary));

    can_cut_at_spaces = for_users.raw.empty() && for_users.normalized.empty() && pre_tokenizer &&
                        pre_tokenizer->can_cut_at_spaces && (!normalizer || normalizer->can_cut_at_spaces);
  }

  void cover(TokenId id) { id_bound = std::max(id_bound, static_cast<std::size_t>(id) + 1); }

  void add_tokens(std::vector<AddedToken> tokens, Vocabulary& vocabulary) {
    for (AddedToken& token : tokens) {
      if (token.special) vocabulary.set_control(token.id, true);
      token.special = vocabulary.is_control(token.id);
      if (!token.special) cover(token.id);
      if (token.normalized && normalizer) token.content = normalizer->normalize(token.content);
    }
    for_users = Matchers(tokens);
    for (AddedToken& token : tokens) token.special = false;
    trusted = Matchers(tokens);
  }

  void encode_bytes(std::string_view text, Output& out) const {
    const bool valid = std::ranges::all_of(text, is_ascii) || is_valid_utf8(text);
    const std::string repaired = valid ? std::string() : repair_utf8(text);
    if (!valid) text = repaired;
    if (foreign) {
      out.ids = foreign(text, &out.added == &trusted);
      return;
    }
    out.start = text.data();
    encode_text(text, out);
  }

  bool encode_text(std::string_view text, Output& out) const {
    return out.added.raw.split(text, [&](std::string_view piece, TokenId id) {
      return (normalizer ? encode_normalized(normalizer->normalize(piece), out)
                         : encode_normalized(piece, out)) &&
             out.add(id);
    });
  }

  bool encode_normalized(std::string_view text, Output& out) const {
    return out.added.normalized.split(
        text, [&](std::string_view piece, TokenId id) { return encode_words(piece, out) && out.add(id); });
  }

  bool encode_words(std::string_view text, Output& out) const {
    const auto encode_word = [&](std::string_view word) {
      model->encode(word, out.limit, out.ids);
      return out.has_room();
    };
    if (text.empty()) return true;
    if (!pre_tokenizer) return encode_word(text);
    const bool marks_start = pre_tokenizer->split_start && text.data() == out.start;
    return (marks_start ? pre_tokenizer->split_start : pre_tokenizer->split)(text, encode_word);
  }
};

Tokenizer::Tokenizer(std::string_view tokenizer_json, std::string_view where)
    : pipeline_(std::make_shared<const Pipeline>(JsonDocument(tokenizer_json, where).root())) {}

Tokenizer::Tokenizer(Encode encode, std::vector<TokenId> prefix, std::vector<TokenId> suffix,
                     std::size_t id_bound) {
  auto pipeline = std::make_shared<Pipeline>();
  pipeline->foreign = std::move(encode);
  pipeline->frame.prefix = std::move(prefix);
  pipeline->frame.suffix = std::move(suffix);
  pipeline->id_bound = id_bound;
  pipeline_ = std::move(pipeline);
}

std::vector<TokenId> Tokenizer::encode(std::string_view text, std::size_t limit) const {
  Output out{pipeline_->for_users, {}, limit};
  // Prose takes about four bytes a token.
  out.ids.reserve(std::min(limit, text.size() / 3) + 4);
  while (!text.empty() && out.has_room()) {
    const std::string_view part = pipeline_->can_cut_at_spaces ? first_part(text) : text;
    pipeline_->encode_bytes(part, out);
    text.remove_prefix(part.size());
  }
  if (out.ids.size() > limit) out.ids.resize(limit);
  return std::move(out.ids);
}

std::vector<TokenId> Tokenizer::encode_trusted(std::string_view text) const {
  Output out{pipeline_->trusted, {}, SIZE_MAX};
  pipeline_->encode_bytes(text, out);
  return std::move(out.ids);
}

std::span<const TokenId> Tokenizer::prefix() const {
  return pipeline_->frame.prefix;
}

std::span<const TokenId> Tokenizer::suffix() const {
  return pipeline_->frame.suffix;
}

std::size_t Tokenizer::id_bound() const {
  return pipeline_->id_bound;
}

TokenId Tokenizer::unknown() const {
  return pipeline_->model ? pipeline_->model->unknown() : kNoToken;
}

bool Tokenizer::has_words_like(char32_t letter) const {
  const std::optional<KnownScripts>& scripts = pipeline_->scripts;
  if (!scripts || scripts->has(letter)) return true;
  if (!pipeline_->normalizer) return false;
  // It may be another form of a known letter, such as a full-width one.
  std::string text;
  append_utf8(letter, text);
  text = pipeline_->normalizer->normalize(text);
  std::size_t at = text.find_first_not_of(' ');
  return at != std::string::npos && scripts->has(next_character(text, at));
}

}  // namespace turnout::inference

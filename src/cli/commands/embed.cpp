#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/console.h"
#include "cli/row_stream.h"
#include "turnout/embedder.h"

namespace turnout::cli {
namespace {

constexpr const char* kEmbedExamples = R"(With no TEXT and no --input, it reads standard input.

Examples:
  turnout embed --model small --layer 6 "I was charged twice"
  turnout embed --model ./my-model --layer 4 --precision f32 --input prompts.jsonl)";

struct EmbedCommand {
  EmbedOptions embedding;
  Input input;
};

void declare_embed(Flags& flags, EmbedCommand& command) {
  EmbedOptions& embedding = command.embedding;
  flags.string({"--model", "ID_OR_DIR", "An alias, a Hugging Face id or a folder (default: small)"},
               embedding.model);
  flags.number({"--layer", "N", "0 is the embedding output (default: the last)"}, embedding.layer, 0);
  add_input(flags, command.input);
  flags.number({"--max-tokens", "N", "How much of a text is read (default: the model's limit)"},
               embedding.max_tokens, 1);
  add_precision(flags, embedding.precision);
}

// A decoder's own limit is thousands of tokens, which take many seconds to read.
constexpr std::size_t kMaxTextBytes = std::size_t{1} << 20;

// Empty for a row that is refused.
std::string text_of(data::RequestRow& row, const EmbedOptions& options) {
  const Message* message = last_user_message(row.request);
  if (message == nullptr) {
    row.error = fmt::format(R"({}: no message has the role "user"; add one)", row.where);
  } else if (message->content.size() > kMaxTextBytes && !options.max_tokens) {
    row.error = fmt::format("{}: the text is over 1 MB; shorten it, or give --max-tokens N to read its start",
                            row.where);
  } else {
    return message->content;
  }
  return {};
}

void check(const Embedding& embedding, data::RequestRow& row) {
  if (embedding.values.empty()) {
    row.error = fmt::format("{}: the text has no tokens to take the mean of; give some text", row.where);
  } else if (!std::ranges::all_of(embedding.values, [](float value) { return std::isfinite(value); })) {
    row.error = fmt::format("{}: the model gave a value that is not finite; check its weights", row.where);
  }
}

void run_embed(const EmbedCommand& command, const Runtime& runtime) {
  Input input = command.input;
  if (input.texts.empty() && input.file.empty()) input.file = "-";
  RowStream stream(input, /*json_errors=*/true);
  const Embedder embedder(command.embedding, runtime);

  std::size_t truncated = 0;
  stream.answer_all("embedding", runtime.progress, [&](std::span<data::RequestRow* const> rows) {
    std::vector<std::string> texts;
    for (data::RequestRow* row : rows) texts.push_back(text_of(*row, command.embedding));
    const std::vector<Embedding> embeddings = embedder.embed(texts);
    std::vector<std::string> lines(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i]->error.empty()) check(embeddings[i], *rows[i]);
      if (embeddings[i].truncated) ++truncated;
      // fmt gives the shortest digits that read back as the same float.
      lines[i] = fmt::format("[{}]", fmt::join(embeddings[i].values, ","));
    }
    return lines;
  });
  if (truncated > 0)
    write_message(fmt::format("{} truncated at the token limit", counted(truncated, "text")));
  stream.fail_if_rows_failed();
}

}  // namespace

Command embed_command() {
  return make_command("embed", "Print the mean of a layer's hidden states for each text", kEmbedExamples,
                      declare_embed, run_embed);
}

}  // namespace turnout::cli

#include "server/gateway/pieces.h"

#include <algorithm>

#include "base/utf8.h"

namespace turnout::server::gateway {

std::vector<std::string_view> pieces_of(std::string_view text, std::size_t bytes) {
  constexpr std::size_t kLongestCharacter = 4;
  if (text.size() <= kLongestCharacter) return {};
  bytes = std::max(kLongestCharacter, std::min(bytes, text.size() * 2 / 3));
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    std::string_view piece = utf8_prefix(text, bytes);
    for (const std::string_view end : {"\n", ". ", " "}) {
      const std::size_t at = piece.rfind(end);
      if (piece.size() == text.size() || at == std::string_view::npos || at < bytes / 2) continue;
      piece = piece.substr(0, at + end.size());
      break;
    }
    pieces.push_back(piece);
    text.remove_prefix(piece.size());
  }
  return pieces;
}

std::vector<std::string_view> sentences_of(std::string_view text) {
  constexpr std::size_t kShortest = 8;
  // The last is a line's end inside JSON, as tools' results have it.
  constexpr std::string_view kEnds[] = {"\n", ". ", "? ", "! ", ": ", "。", "？", "！", "\\n"};
  const bool is_json = text.starts_with('{') || text.starts_with('[');
  std::vector<std::string_view> sentences;
  std::size_t start = 0;
  const auto end_at = [&](std::size_t end) {
    if (end - start >= kShortest && end - start < text.size())
      sentences.push_back(text.substr(start, end - start));
    start = end;
  };
  for (std::size_t at = 0; at < text.size(); at = std::max(at + 1, start)) {
    const auto end =
        std::ranges::find_if(kEnds, [&](std::string_view one) { return text.substr(at).starts_with(one); });
    if (end != std::end(kEnds)) end_at(at + end->size());
    if (is_json && text[at] == '"') {
      end_at(at);
      ++start;
    }
  }
  end_at(text.size());
  return sentences;
}

}  // namespace turnout::server::gateway

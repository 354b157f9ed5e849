// tokenize TOKENIZER_JSON < texts > ids
//
// Reads a JSON string a line, and writes its ids, with the post-processor's prefix and suffix, as a JSON
// array a line. The time to load the tokenizer and to encode goes to standard error.
#include <fmt/format.h>

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/json.h"
#include "base/mapped_file.h"
#include "inference/tokenizer/tokenizer.h"

namespace {

using Clock = std::chrono::steady_clock;

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

std::vector<std::string> read_texts() {
  std::ios::sync_with_stdio(false);
  std::vector<std::string> texts;
  for (std::string line; std::getline(std::cin, line);) {
    texts.push_back(turnout::parse_json(line, fmt::format("line {}", texts.size() + 1)).get<std::string>());
  }
  return texts;
}

void run(const char* path) {
  const turnout::MappedFile file(path);
  auto start = Clock::now();
  const turnout::inference::Tokenizer tokenizer(file.bytes(), path);
  const double loading = microseconds_since(start);

  const std::vector<std::string> texts = read_texts();
  std::size_t tokens = 0;
  start = Clock::now();
  for (const std::string& text : texts) tokens += tokenizer.encode(text).size();
  const double encoding = microseconds_since(start);

  for (const std::string& text : texts) {
    std::vector<turnout::inference::TokenId> ids = tokenizer.encode(text);
    ids.insert(ids.begin(), tokenizer.prefix().begin(), tokenizer.prefix().end());
    ids.insert(ids.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
    fmt::print("[{}]\n", fmt::join(ids, ","));
  }
  fmt::print(stderr, "loaded in {:.1f} ms; {} texts, {} tokens, {:.2f} us a text\n", loading / 1000,
             texts.size(), tokens, texts.empty() ? 0 : encoding / static_cast<double>(texts.size()));
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: tokenize TOKENIZER_JSON < texts > ids\n";
    return 2;
  }
  try {
    run(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

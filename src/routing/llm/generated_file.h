#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "routing/llm/example_writing.h"

namespace turnout::routing {

// A JSON Lines file of model-written examples, which only grows, and is locked while it is open.
class GeneratedFile {
 public:
  using Texts = std::map<std::string, std::vector<std::string>>;  // by route

  // Creates it, or reads it and drops a last row that a crash cut short. Throws, and leaves the file as it
  // is, if it holds anything but this class's rows of `split`.
  GeneratedFile(const std::filesystem::path& path, Purpose split);

  void append(const std::string& route, std::span<const std::string> texts, const std::string& model);

  Purpose split() const { return split_; }
  const Texts& texts() const { return texts_; }
  std::span<const std::string> texts_of(const std::string& route) const;

 private:
  void read_rows(const std::filesystem::path& path);
  bool take_row(std::string_view line);
  void write(std::string_view bytes);

  std::string name_;
  Purpose split_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  Texts texts_;
};

}  // namespace turnout::routing

#pragma once

#include <fmt/core.h>

#include "data/logs/request_reader.h"
#include "data/rows.h"

namespace turnout::data {

class Logs : public testing::Test {
 protected:
  // Each row's messages with " | " between them and "(role)" before another's than the user's, or "-" if it
  // is skipped, or "ERROR".
  test::Strings rows_in(const std::filesystem::path& path, const LogOptions& options = {}) {
    RequestReader reader(path, options);
    test::Strings rows;
    errors_.clear();
    while (const std::optional<RequestRow> row = reader.next()) {
      std::string& text = rows.emplace_back(!row->error.empty() ? "ERROR" : row->skipped.empty() ? "" : "-");
      errors_ += row->error;
      for (const auto& [role, content] : row->request.messages)
        text += fmt::format("{}{}{}", text.empty() ? "" : " | ", role == "user" ? "" : "(" + role + ") ",
                            content);
    }
    source_ = reader.source();
    return rows;
  }

  test::Strings rows(std::string_view contents, std::string_view name = "log",
                     const LogOptions& options = {}) {
    return rows_in(folder_.write(name, contents), options);
  }

  std::string refusal(std::string_view contents, std::string_view name = "log",
                      const LogOptions& options = {}) {
    return test::error_of([&] { rows(contents, name, options); });
  }

  test::TempDir folder_;
  Source source_;
  std::string errors_;
};

}  // namespace turnout::data

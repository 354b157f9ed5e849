// What `route` and `embed` share: a line of output for every row of input, in order and in bounded memory.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/common_flags.h"
#include "data/logs/request_reader.h"

namespace turnout::cli {

class RowStream {
 public:
  // Gives a line, without its ending, for each of the rows, which are all good. It may set a row's `error`
  // instead, and that row's line is then ignored.
  using Answer = std::function<std::vector<std::string>(std::span<data::RequestRow* const>)>;

  // Opens the input, so that a wrong path fails before a model is loaded. `input` must outlive this.
  RowStream(const Input& input, bool json_errors);

  // Writes the answers to standard output. A bad row gets its error in its place, and one that is no request
  // the reason.
  void answer_all(std::string_view task, const ProgressCallback& progress, const Answer& answer);

  // Throws one summary of the bad rows.
  void fail_if_rows_failed() const;

 private:
  std::vector<data::RequestRow> next_batch();
  std::string error_line(const data::RequestRow& row) const;
  std::string skipped_line(const data::RequestRow& row) const;
  void tell_layout();

  std::span<const std::string> texts_;
  std::size_t texts_taken_ = 0;
  std::optional<data::RequestReader> reader_;
  bool json_errors_;
  std::string told_layout_;
  std::size_t rows_answered_ = 0;
  std::size_t rows_failed_ = 0;
  std::string first_error_;
};

// Returns null if no message is the user's.
const Message* last_user_message(const Request& request);

}  // namespace turnout::cli

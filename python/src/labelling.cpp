// Unlabelled requests: reading them, and choosing those to label. turnout/_labelling.py has the public side.
#include "turnout/labelling.h"

#include <nanobind/stl/filesystem.h>

#include <filesystem>
#include <optional>
#include <string>

#include "bindings.h"

namespace turnout::python {
namespace {

nb::object from_request(const Request& request) {
  if (request.messages.size() == 1 && !request.current_route) return to_str(request.messages[0].content);
  nb::list messages;
  for (const auto& [role, content] : request.messages) {
    nb::dict message;
    message["role"] = to_str(role);
    message["content"] = to_str(content);
    messages.append(message);
  }
  nb::dict row;
  row["messages"] = messages;
  if (request.current_route) row["current_route"] = to_str(*request.current_route);
  return row;
}

// The requests, and notes on what was skipped.
nb::tuple read_log(const std::filesystem::path& file, std::size_t most, unsigned seed, nb::handle text_column,
                   nb::handle sheet) {
  const ReadOptions options{.text_column = text_column.is_none() ? "" : to_text(text_column, "text_column"),
                            .sheet = sheet.is_none() ? "" : to_text(sheet, "sheet")};
  const Traffic traffic = without_gil([&] { return read_traffic(file, most, seed, options); });
  nb::list requests;
  for (const Request& request : traffic.requests) requests.append(from_request(request));
  nb::list notes;
  for (const std::string& note : traffic.source.notes)
    notes.append(to_str(traffic.source.file + ": " + note));
  if (traffic.bad_rows > 0)
    notes.append(
        to_str("skipped " + std::to_string(traffic.bad_rows) + " bad rows, first at " + traffic.first_error));
  return nb::make_tuple(requests, notes);
}

// The rows as JSON Lines, and each group as its name, its count, its texts and its nearest route.
nb::tuple choose(const Router& router, nb::handle requests, std::size_t count, double random_share,
                 unsigned seed, nb::handle judge, nb::handle report) {
  const Traffic traffic{to_requests(requests)};
  const LlmEndpoint endpoint = to_endpoint(judge, "judge");
  const ProgressCallback progress = interruptible(report);
  const Selection selection = without_gil([&] {
    std::optional<LlmLabeller> labeller;
    if (endpoint != LlmEndpoint()) labeller.emplace(router, endpoint);
    Selection chosen = choose_for_labelling(router, traffic, {count, random_share, seed}, progress);
    for (std::size_t i = 0; labeller && i < chosen.requests.size(); ++i) {
      labeller->label(chosen.requests[i]);
      progress({"labelling", i + 1, chosen.requests.size()});
    }
    return chosen;
  });
  nb::list groups;
  for (const ProposedRoute& group : selection.groups) {
    nb::list texts;
    for (const std::string& text : group.texts) texts.append(to_str(text));
    groups.append(nb::make_tuple(to_str(group.name), group.requests, texts, to_str(group.nearest_route)));
  }
  return nb::make_tuple(to_str(turnout::to_text(selection.requests, DataFormat::kJsonLines)), groups);
}

}  // namespace

void bind_labelling(nb::module_& module) {
  const auto any = [](const char* name) { return nb::arg(name).none(); };
  module.def("read_traffic", &read_log, nb::arg("file"), nb::arg("most"), nb::arg("seed"), any("text_column"),
             any("sheet"));
  module.def("choose_for_labelling", &choose, nb::arg("router"), any("requests"), nb::arg("count"),
             nb::arg("random_share"), nb::arg("seed"), any("judge"), any("progress"));
}

}  // namespace turnout::python

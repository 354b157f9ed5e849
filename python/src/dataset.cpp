// _core.Dataset is turnout::Dataset, read from files and from Python's objects by the same rules.
#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <span>
#include <utility>

#include "base/fail.h"
#include "bindings.h"
#include "data/importers/formats.h"
#include "data/importers/importers.h"
#include "data/tables/names.h"
#include "values.h"

namespace turnout::python {
namespace {

// A label that is a bool names the route "True" or "False", as it would from a CSV file that pandas wrote.
void name_booleans(data::Value& row_or_columns, const ReadOptions& options) {
  const auto name = [](data::Value& label) {
    if (label.kind != data::Value::Kind::kBoolean) return;
    label.kind = data::Value::Kind::kString;
    label.text = label.text == "true" ? "True" : "False";
  };
  for (data::Value& entry : row_or_columns.items) {
    if (entry.kind != data::Value::Kind::kBoolean && !entry.is_list()) continue;
    if (entry.key != options.label_column && data::heading_of(entry.key).role != data::Role::kLabel) continue;
    name(entry);
    std::ranges::for_each(entry.items, name);
  }
}

data::FileReading read_object(const std::string& name, nb::handle object, const ReadOptions& options) {
  data::Value document = to_value(object, name);
  for (data::Value& row : document.is_list() ? std::span(document.items) : std::span(&document, 1))
    name_booleans(row, options);
  data::FileReading reading(name, options);
  reading.is_json_lines = document.is_list();  // so its labels are exact, and its size has no limit
  without_gil([&] { data::read_document(document, reading); });
  return reading;
}

// Each source is a name for messages and an object, or None and a path.
Dataset read(const nb::list& sources, nb::handle text_column, nb::handle label_column, nb::handle sheet) {
  const auto text = [](nb::handle value, const char* what) {
    return value.is_none() ? "" : to_text(value, what);
  };
  const ReadOptions options{text(text_column, "text_column"), text(label_column, "label_column"),
                            text(sheet, "sheet")};
  std::vector<data::FileReading> readings;
  for (const nb::handle source : sources) {
    const nb::object name = source[0];
    const nb::object data = source[1];
    if (name.is_none()) {
      const auto path = nb::cast<std::filesystem::path>(data);
      std::ranges::move(without_gil([&] { return data::read_each({path}, options); }),
                        std::back_inserter(readings));
    } else {
      readings.push_back(read_object(to_text(name, "name"), data, options));
    }
  }
  data::check_options_were_used(readings);
  return without_gil([&] { return data::combine(std::move(readings)); });
}

nb::list notes_of(const Dataset& dataset) {
  nb::list notes;
  for (const Source& source : dataset.sources) {
    for (const std::string& note : source.notes)
      notes.append(to_str(fmt::format("{}: {}", source.file, note)));
  }
  return notes;
}

}  // namespace

void bind_dataset(nb::module_& module) {
  nb::class_<Dataset>(module, "Dataset", nb::is_final())
      .def_static("read", &read, nb::arg("sources"), nb::arg("text_column") = nb::none(),
                  nb::arg("label_column") = nb::none(), nb::arg("sheet") = nb::none())
      .def_prop_ro("notes", &notes_of)
      .def("to_json_lines", [](const Dataset& dataset) {
        return to_str(without_gil([&] { return turnout::to_text(dataset, DataFormat::kJsonLines); }));
      });
}

}  // namespace turnout::python

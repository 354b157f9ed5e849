#include "values.h"

#include <cmath>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "data/tables/row.h"

namespace turnout::python {
namespace {

using Kind = data::Value::Kind;

constexpr int kMaxDepth = 64;

std::string name_of_type(nb::handle object) {
  return to_text(object.type().attr("__name__"), "a type's name");
}

bool is_text(nb::handle object) {
  return nb::isinstance<nb::str>(object);
}

bool is_bytes(nb::handle object) {
  return PyBytes_Check(object.ptr()) != 0 || PyByteArray_Check(object.ptr()) != 0;
}

// pydantic's models can be iterated too, as pairs.
bool is_list(nb::handle object) {
  if (nb::isinstance<nb::list>(object)) return true;
  return !is_text(object) && !is_bytes(object) && !is_mapping(object) && nb::hasattr(object, "__iter__") &&
         !nb::hasattr(object, "model_dump");
}

bool is_missing(nb::handle object) {
  if (object.is_none()) return true;
  if (PyFloat_Check(object.ptr()) != 0) return std::isnan(PyFloat_AsDouble(object.ptr()));
  const std::string type = name_of_type(object);
  return type == "NAType" || type == "NaTType";
}

bool is_enum(nb::handle object) {
  return nb::isinstance(object, nb::module_::import_("enum").attr("Enum"));
}

// ("user", "hello"), as LangChain writes a message.
bool is_role_and_content(nb::handle message) {
  return PyTuple_CheckExact(message.ptr()) != 0 && nb::len(message) == 2;
}

// A mapping's entry or another object's attribute, and None if there is none.
nb::object field(nb::handle object, const char* name) {
  return is_mapping(object) ? object.attr("get")(name) : nb::getattr(object, name, nb::none());
}

void add(data::Value& map, std::string key, data::Value value) {
  value.key = std::move(key);
  map.items.push_back(std::move(value));
}

data::Value convert(nb::handle object, std::string_view what, int depth);

// Only roles and texts are copied: the rest may be megabytes of image, or objects of any kind.
data::Value message_value(nb::handle message, std::string_view what) {
  const bool is_pair = is_role_and_content(message);
  nb::object role = is_pair ? nb::object(message[0]) : field(message, "role");
  if (!is_mapping(message)) {
    if (role.is_none()) role = field(message, "type");  // LangChain's word
    if (role.is_none()) fail_type(what, R"(messages such as {"role": "user", "content": "..."})", message);
  }
  data::Value value{Kind::kMap};
  add(value, "role", convert(role, what, 1));
  const nb::object content = is_pair ? nb::object(message[1]) : field(message, "content");
  if (!is_list(content)) {
    add(value, "content", convert(content, what, 1));
    return value;
  }
  data::Value parts{Kind::kList};
  for (const nb::handle part : content) {
    const bool is_object = is_mapping(part) || nb::hasattr(part, "type");
    const nb::object text = is_object ? field(part, "text") : nb::borrow(part);
    if (!text.is_none()) parts.items.push_back(convert(text, what, 1));
  }
  add(value, "content", std::move(parts));
  return value;
}

data::Value messages_value(nb::handle messages, std::string_view what) {
  if (!is_list(messages)) return convert(messages, what, 1);
  data::Value list{Kind::kList};
  for (const nb::handle message : messages) list.items.push_back(message_value(message, what));
  return list;
}

// "messages" may also name a route, or a whole column.
bool starts_with_message(nb::handle list) {
  if (!nb::isinstance<nb::list>(list) || nb::len(list) == 0) return false;
  const nb::object first = list[0];
  return is_role_and_content(first) || !field(first, "role").is_none() || nb::hasattr(first, "type");
}

std::optional<data::Value> scalar_value(nb::handle object, std::string_view what) {
  if (is_text(object)) return data::Value{Kind::kString, to_text(object, what)};
  if (is_missing(object)) return data::Value{};
  if (nb::isinstance<nb::bool_>(object))
    return data::Value{Kind::kBoolean, nb::cast<bool>(object) ? "true" : "false"};
  if (PyLong_Check(object.ptr()) != 0) return data::Value{Kind::kNumber, to_text(nb::str(object), what)};
  if (PyFloat_Check(object.ptr()) == 0) return std::nullopt;
  const double number = PyFloat_AsDouble(object.ptr());
  if (!std::isfinite(number)) fail("{}: holds an infinite number; remove it", what);
  return data::Value{Kind::kNumber, fmt::format("{}", number)};
}

data::Value convert(nb::handle object, std::string_view what, int depth) {
  if (depth > kMaxDepth) fail("{}: is nested over {} deep, or holds itself; flatten it", what, kMaxDepth);
  if (std::optional<data::Value> scalar = scalar_value(object, what)) return *std::move(scalar);
  for (const char* to_plain : {"tolist", "model_dump"}) {  // NumPy and pandas; pydantic
    if (nb::hasattr(object, to_plain)) return convert(object.attr(to_plain)(), what, depth + 1);
  }
  if (is_mapping(object)) {
    data::Value map{Kind::kMap};
    for (const nb::handle entry : object.attr("items")()) {
      const data::Value key = convert(entry[0], what, depth + 1);
      const nb::object item = entry[1];
      const bool is_conversation = key.text == "messages" && starts_with_message(item);
      add(map, key.is_null() ? "null" : data::scalar_text(key),
          is_conversation ? messages_value(item, what) : convert(item, what, depth + 1));
    }
    return map;
  }
  if (is_list(object)) {
    data::Value list{Kind::kList};
    for (const nb::handle item : object) list.items.push_back(convert(item, what, depth + 1));
    return list;
  }
  if (is_enum(object)) return convert(nb::getattr(object, "value"), what, depth + 1);
  // Dates, decimals and the like say what they are. Anything else would be read as its address.
  const nb::handle base(reinterpret_cast<PyObject*>(&PyBaseObject_Type));
  if (is_bytes(object) || nb::getattr(object.type(), "__str__").is(nb::getattr(base, "__str__")))
    fail_type(what, "strings, numbers, lists and dicts", object);
  return {Kind::kString, to_text(nb::str(object), what)};
}

}  // namespace

void fail_type(std::string_view what, std::string_view wanted, nb::handle given) {
  const std::string type = given.is_none() ? "None" : name_of_type(given);
  throw nb::type_error(fmt::format("{}: expected {}, not {}", what, wanted, type).c_str());
}

bool is_mapping(nb::handle object) {
  return nb::isinstance<nb::dict>(object) ||
         (!is_text(object) && !nb::isinstance<nb::list>(object) && !object.is_none() &&
          nb::isinstance(object, nb::module_::import_("collections.abc").attr("Mapping")));
}

void require_list(nb::handle object, std::string_view what, std::string_view wanted) {
  // A DataFrame would give the names of its columns.
  if (!is_list(object) || nb::hasattr(object.type(), "columns")) fail_type(what, wanted, object);
}

data::Value to_value(nb::handle object, std::string_view what) {
  data::Value value = convert(object, what, 0);
  for (std::size_t i = 0; value.is_list() && i < value.items.size(); ++i)
    data::set_line(value.items[i], i + 1);
  return value;
}

std::string to_text(nb::handle text, std::string_view what) {
  if (!is_text(text)) fail_type(what, "a str", text);
  Py_ssize_t size = 0;
  if (const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size))
    return {bytes, static_cast<std::size_t>(size)};
  PyErr_Clear();
  // UTF-16 joins the surrogates that make pairs, and replaces the rest.
  return to_text(text.attr("encode")("utf-16-le", "surrogatepass").attr("decode")("utf-16-le", "replace"),
                 what);
}

std::vector<std::string> to_texts(nb::handle texts, std::string_view what) {
  require_list(texts, what, "a list of str");
  std::vector<std::string> taken;
  for (const nb::handle text : texts) taken.push_back(to_text(text, what));
  return taken;
}

std::string to_route(nb::handle route, std::string_view what) {
  if (is_text(route)) return to_text(route, what);
  if (is_enum(route)) return to_route(nb::getattr(route, "value"), what);
  if (PyIndex_Check(route.ptr()) == 0) fail_type(what, "a route's name", route);
  return to_text(nb::str(route), what);
}

nb::str to_str(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

Request to_request(nb::handle request, std::string_view what) {
  if (is_text(request)) return to_text(request, what);
  if (!is_mapping(request)) {
    require_list(request, what, "a str or a list of messages");
    return Request(data::parse_messages(messages_value(request, what), what));
  }
  data::Value row{Kind::kMap};
  for (const nb::handle entry : request.attr("items")()) {
    const nb::object item = entry[1];
    const std::string key = to_text(nb::str(nb::object(entry[0])), what);
    const bool is_read = key == "text" || key == "current_route" || key == "routes";
    add(row, key,
        key == "messages" ? messages_value(item, what)
        : is_read         ? convert(item, what, 1)
                          : data::Value{});
  }
  Request taken = parse_request(row, what);
  // In a log, this key may also hold a word, which is no setting of the dial.
  const nb::object quality = request.attr("get")("quality");
  if (double share = 0;
      !nb::isinstance<nb::bool_>(quality) && !is_missing(quality) && nb::try_cast(quality, share))
    taken.quality = share;
  return taken;
}

std::vector<Request> to_requests(nb::handle requests) {
  require_list(requests, "requests", "a list of texts or conversations");
  std::vector<Request> taken;
  for (const nb::handle request : requests) {
    taken.push_back(to_request(request, fmt::format("requests[{}]", taken.size())));
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return taken;
}

}  // namespace turnout::python

#include "inference/hub/shard_index.h"

#include "base/fail.h"
#include "base/json.h"
#include "base/utf8.h"
#include "inference/hub/model_name.h"

namespace turnout::inference {

std::set<std::string> shard_names(std::string_view index_json, std::string_view where) {
  const Json index = parse_json(index_json, where);
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object() || weight_map->empty()) {
    fail("{}: it has no \"weight_map\" from tensors to files", where);
  }
  std::set<std::string> names;
  for (const Json& name : *weight_map) {
    if (!name.is_string() || !is_weights_name(name.get_ref<const std::string&>())) {
      fail("{}: {} is not the name of a safetensors file beside it", where, excerpt(dump_json(name)));
    }
    names.insert(name.get<std::string>());
  }
  return names;
}

}  // namespace turnout::inference

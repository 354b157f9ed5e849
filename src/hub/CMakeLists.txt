turnout_layer(hub
  SOURCES file_hash.cpp hub_client.cpp hub_environment.cpp model_files.cpp model_name.cpp model_source.cpp
          repo_cache.cpp shard_index.cpp
  USES base net)

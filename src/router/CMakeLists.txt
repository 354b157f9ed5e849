turnout_layer(router
  SOURCES cascade.cpp decider.cpp distractions.cpp embedder.cpp evaluate.cpp example_store.cpp feature_stream.cpp
          manifest.cpp model.cpp near_copies.cpp router.cpp router_file.cpp staging.cpp to_json.cpp training.cpp
          training_set.cpp wording.cpp
  USES base kernels tokenizer hub features engine examples heads policy)

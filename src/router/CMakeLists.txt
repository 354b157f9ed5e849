turnout_layer(router
  SOURCES cascade.cpp embedder.cpp evaluate.cpp example_tensors.cpp manifest.cpp model.cpp router.cpp
          router_file.cpp to_json.cpp training.cpp training_set.cpp
  USES base kernels tokenizer hub features engine examples heads policy)

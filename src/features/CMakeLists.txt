turnout_layer(features SOURCES backbone.cpp pooling.cpp recipe.cpp tap.cpp USES base kernels tokenizer)

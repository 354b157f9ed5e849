turnout_layer(text USES backbone LINKS PkgConfig::PCRE2)
find_path(CLD2_INCLUDE_DIR cld2/public/compact_lang_det.h REQUIRED)
find_library(CLD2_LIBRARY cld2 REQUIRED)
turnout_layer(language USES tokenizer LINKS ${CLD2_LIBRARY})
target_include_directories(turnout_language SYSTEM PRIVATE ${CLD2_INCLUDE_DIR})

turnout_layer(linalg USES kernels LINKS Eigen3::Eigen)
target_include_directories(turnout_linalg SYSTEM PRIVATE ${LBFGSPP_INCLUDE_DIR})
turnout_layer(heads FOLDERS heads heads/default heads/papers USES backbone linalg)
# Plain loops over a row are much of a query's time, and of an MLP's training. Neither flag changes a result.
foreach(layer IN ITEMS linalg heads)
  target_compile_options(turnout_${layer} PRIVATE -fno-math-errno -ftree-vectorize)
endforeach()

turnout_layer(policy USES heads)
turnout_layer(classifier USES model policy)
turnout_layer(llm USES net data LINKS PkgConfig::UTF8PROC)

turnout_layer(format USES model text classifier llm)
turnout_layer(router USES format)
turnout_layer(training USES language router)
# router/state.h compiles only with this, so no other library can build or change a router's state.
foreach(layer IN ITEMS router training)
  target_compile_definitions(turnout_${layer} PRIVATE TURNOUT_ROUTING_INTERNAL)
endforeach()
if(TURNOUT_LLAMA)
  target_sources(turnout_router PRIVATE router/llama/hook.cpp)
  set_source_files_properties(router/llama/hook.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR}/layers/llama)
endif()

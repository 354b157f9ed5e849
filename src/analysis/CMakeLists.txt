turnout_layer(report USES text)
turnout_layer(eval USES training report)
turnout_layer(compare USES eval)
turnout_layer(inspect USES eval)
turnout_layer(traffic USES inspect)
turnout_layer(diff USES eval)

add_library(turnout_analysis INTERFACE)
target_link_libraries(turnout_analysis INTERFACE turnout_compare turnout_traffic turnout_diff)

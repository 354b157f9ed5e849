turnout_layer(examples
  SOURCES examples.cpp line_reader.cpp request_reader.cpp row.cpp
  USES base)

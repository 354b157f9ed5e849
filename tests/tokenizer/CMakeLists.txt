turnout_test(tokenizer SOURCES encode_test.cpp load_test.cpp)

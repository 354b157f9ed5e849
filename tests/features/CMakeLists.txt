turnout_test(features SOURCES recipe_test.cpp)

// Usage: consumer EXAMPLES MODEL TEXT
#include <turnout/turnout.h>

#include <iostream>

#if __has_include("base/fail.h") || __has_include("router/cascade.h")
#error "an internal header can be seen"
#endif

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const auto router = turnout::Router::train(turnout::read_examples({argv[1]}), {.model = argv[2]});
  std::cout << router.route(argv[3]).route.value_or("none") << '\n';
}

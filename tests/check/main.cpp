// twins NAME right|faulty runs one program; with no arguments it lists them.

#include <cstdio>
#include <cstring>

#include "twins.hpp"

int main(int argc, char** argv) {
  for (const twins::Twins* pair = twins::all; pair != nullptr; pair = pair->next) {
    if (argc == 1) {
      std::printf("%s %s\n", pair->name, pair->verdict);
    } else if (argc == 3 && std::strcmp(argv[1], pair->name) == 0) {
      pair->body(std::strcmp(argv[2], "faulty") == 0);
      return 0;
    }
  }
  return argc == 1 ? 0 : 64;
}

// Gives a fuzzer the files that are named, with no libFuzzer and any compiler.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#include "testsuite/fuzz/fuzzer.h"

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    std::fprintf(stderr, "%s\n", argv[i]);
    std::ifstream file(argv[i], std::ios::binary);
    rondel::fuzz::Require(file.is_open(), "cannot open", argv[i]);
    rondel::fuzz::Fuzz(std::string(std::istreambuf_iterator<char>(file), {}));
  }
}

// The shared suite's adapter for C. It is written in C++, but sees only Rondel's C headers.
#include <iostream>
#include <string>

#include "testsuite/adapters/c/evaluator.h"

namespace rondel::suite {
namespace {

void RunCase(const std::string& line) {
  Case shared;
  const Evaluator evaluator{shared.handles.Add(rd_scope_create(0)), std::make_shared<Frame>(),
                            &shared};
  try {
    evaluator.Evaluate(Parse(line));
  } catch (const std::exception&) {
    PrintLine("failed " + DescribeException());
  }
  evaluator.frame->variables.clear();  // Closures among them point back to the frame.
}

}  // namespace
}  // namespace rondel::suite

int main() {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    rondel::suite::RunCase(line);
    rondel::suite::PrintLine("done");
  }
}

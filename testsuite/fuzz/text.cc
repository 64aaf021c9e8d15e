// The bytes are a program's text. What parses must print as text that parses, and is then called.
#include <string>

#include "testsuite/fuzz/fuzzer.h"
#include "testsuite/fuzz/harness.h"

namespace rondel::fuzz {

void Fuzz(std::string_view bytes) {
  const Trial trial;
  const rd_scope scope = trial.scope();
  float elements[] = {1, 2, 3};
  const rd_array array = {{RD_FLOAT32, 0, 1, {3}}, elements, sizeof(elements)};
  const rd_tensor weight = rd_tensor_from_array(scope, &array);
  const auto parse = [&](const std::string& text, bool interpret) {
    const rd_compile_options options = {
        .size = sizeof(options), .interpret = interpret ? 1 : 0, .switches = RD_SWITCH_VERIFY};
    return rd_program_parse(scope, text.c_str(), "w", &weight, 1, &options);
  };

  const std::string text(bytes);
  // Compiling is slow, and a compiled kernel's loop cannot be cancelled.
  const bool may_spin = text.find("kernel") != text.npos && text.find("while") != text.npos;
  const rd_program program = parse(text, /*interpret=*/may_spin || text.size() % 4 != 0);
  if (!Succeeded(scope)) return;
  const std::string printed = rd_program_text(scope, program);
  rd_release(parse(printed, /*interpret=*/true));
  rd_error error;
  rd_scope_take_error(scope, &error);
  Require(error.code == RD_OK, "the printed text does not parse", error.message);
  trial.Exercise(program);
}

}  // namespace rondel::fuzz

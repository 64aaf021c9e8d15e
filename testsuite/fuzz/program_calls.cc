// Programs: calling, describing, saving and loading them.
#include <string>

#include "testsuite/fuzz/calls.h"

namespace rondel::fuzz {
namespace {

// One that loops may never end, so only calls with a deadline may have it.
rd_program BoundedProgram(Caller& c) {
  const rd_program program = c.program();
  const rd_scope aside = rd_scope_create(0);
  const char* text = rd_program_text(aside, program);
  const bool loops = text != nullptr && std::string_view(text).find("while(") != std::string::npos;
  rd_release(aside);
  return loops ? 0 : program;
}

rd_load_options LoadOptions(Caller& c) {
  return {.device = c.Number(1),
          .threads = c.Number(3),
          .max_concurrency = c.Number(2),
          .memory_limit = c.Number(1),
          .max_target = c.Rarely() ? c.Name() : nullptr,
          .copy_weights = c.Number(2),
          .fresh_seed = c.Number(2)};
}

void Run(Caller& c) {
  const bool has_deadline = c.Below(2) == 0;
  const rd_program program = has_deadline ? c.program() : BoundedProgram(c);
  const auto [inputs, input_count] = c.InputsOf(program);
  const auto [outputs, output_count] = c.OutputsOf(program);
  if (has_deadline) {
    rd_program_run_until(program, c.deadline(), inputs, input_count, outputs, output_count,
                         c.error());
  } else {
    rd_program_run(program, inputs, input_count, outputs, output_count, c.error());
  }
}

void Measure(Caller& c) {
  const rd_program program = c.program();
  const auto [inputs, input_count] = c.InputsOf(program);
  const auto [outputs, output_count] = c.OutputsOf(program);
  const auto [values, count] = c.ListOf(std::vector(c.Below(2), c.Number(4)));
  rd_memory memory;
  rd_program_size_outputs(program, inputs, input_count, outputs, output_count, c.error());
  rd_program_memory(program, inputs, input_count, c.Sized(memory), c.error());
  rd_program_size_outputs_for(program, c.Name(), values, count, outputs, output_count, c.error());
  rd_program_memory_for(program, c.Name(), values, count, c.Sized(memory), c.error());
  rd_program_draw_memory(c.scope(), program, c.Name(), values, count);
  c.Remember(Kind::kProgram, rd_program_specialize(program, inputs, input_count, c.error()));
}

void Describe(Caller& c) {
  const rd_program program = c.program();
  rd_program_concurrency(program, c.integer(), c.error());
  rd_program_specializes(program, c.integer(), c.error());
  rd_program_find(program, c.Number(6), c.Name(), c.integer(), c.error());
  rd_program_target(c.scope(), program);
  rd_program_draw_graph(c.scope(), program);
  rd_program_count(c.scope(), program, c.Number(6), c.integer());
  rd_program_name(c.scope(), program, c.Number(6), c.Number(2));
}

void ReplaceWeights(Caller& c) {
  const rd_program program = c.program();
  rd_spec spec = {};
  const int64_t index = c.Number(2);
  rd_program_spec(c.scope(), program, RD_PROGRAM_WEIGHTS, index, &spec);
  const rd_array array = c.Array(spec);
  rd_program_replace_weights(program, c.Maybe(&index), c.Maybe(&array), c.Rarely() ? -1 : 1,
                             c.error());
}

void Reparse(Caller& c) {
  const char* text = rd_program_text(c.scope(), c.program());
  const std::string copy = text != nullptr ? text : "";
  const auto [weights, count] = c.Tensors();
  c.Remember(Kind::kProgram,
             rd_program_parse(c.scope(), c.Maybe(copy.c_str()), c.Rarely() ? c.Name() : "weight0",
                              weights, count, nullptr));
}

void Profile(Caller& c) {
  const rd_program program = BoundedProgram(c);
  const auto [inputs, count] = c.InputsOf(program);
  c.Remember(Kind::kProfile,
             rd_program_profile(program, inputs, count, c.Rarely() ? -1 : 1, c.error()));
  const rd_profile profile = c.Handle(Kind::kProfile);
  rd_profile_table(c.scope(), profile);
  rd_profile_trace(c.scope(), profile);
  rd_profile_figure(c.scope(), profile, c.Number(8), c.Number(2), c.integer());
  rd_profile_label(c.scope(), profile, c.Number(2));
}

void ThroughBytes(Caller& c) {
  int64_t size = 0;
  const void* bytes = rd_program_to_bytes(c.scope(), c.program(), c.Maybe(&size));
  rd_load_options options = LoadOptions(c);
  if (c.Rarely()) size -= c.Below(100);
  c.Remember(Kind::kProgram, rd_program_from_bytes(bytes, size, c.Sized(options), c.error()));
}

// No file or bytes here are a model.
void LoadOnnx(Caller& c) {
  rd_load_options options = LoadOptions(c);
  const auto [values, count] = c.ListOf(std::vector(c.Below(3), c.Number(4)));
  const rd_array bytes = c.Array();
  c.Remember(Kind::kProgram,
             rd_program_load_onnx(c.path(), c.Sized(options), c.Name(), values, count, c.error()));
  c.Remember(Kind::kProgram, rd_program_load_onnx_bytes(bytes.data, bytes.bytes, c.Sized(options),
                                                        c.Name(), values, count, c.error()));
  rd_onnx_operators(c.scope());
  rd_onnx_unsupported(c.scope(), c.path());
}

}  // namespace

const std::vector<Call> kProgramCalls = {
    Run,
    Measure,
    Describe,
    ReplaceWeights,
    Reparse,
    Profile,
    ThroughBytes,
    LoadOnnx,
    [](Caller& c) { rd_program_free_intermediates(c.program(), c.error()); },
    [](Caller& c) { rd_program_manual_seed(c.program(), c.Number(2), c.error()); },
    [](Caller& c) {
      const auto [inputs, count] = c.Tensors();
      rd_program_call(c.scope(), c.program(), inputs, count);
      c.KeepResults();
    },
    [](Caller& c) {
      const auto [words, count] = c.Words(std::vector(c.Below(3), Type::kOperand));
      rd_program_call_words(c.scope(), c.program(), words, count);
      c.KeepResults();
    },
    [](Caller& c) {
      const rd_program program = c.program();
      const auto [inputs, input_count] = c.InputsOf(program);
      const auto [outputs, output_count] = c.ListOf(std::vector<rd_tensor>(c.Below(3)));
      rd_program_call_arrays(c.scope(), program, inputs, input_count, outputs, output_count);
      c.KeepResults();
    },
    [](Caller& c) { rd_program_spec(c.scope(), c.program(), c.Number(6), c.Number(2), c.Spec()); },
    [](Caller& c) {
      rd_program_attribute(c.scope(), c.program(), c.Number(8), c.Number(2), c.integer());
    },
    [](Caller& c) {
      rd_program_weights(c.scope(), c.program());
      c.KeepResults();
    },
    [](Caller& c) {
      rd_program_code(c.scope(), c.program(),
                      c.Rarely() ? c.Name() : c.OneOf({"x86-64-v4", "sm_80"}));
    },
    [](Caller& c) {
      rd_program_save(c.scope(), c.program(), c.path(), c.Rarely() ? c.Name() : "x86-64-v3");
    },
    [](Caller& c) {
      rd_load_options options = LoadOptions(c);
      c.Remember(Kind::kProgram, rd_program_load(c.path(), c.Sized(options), c.error()));
    },
};

}  // namespace rondel::fuzz

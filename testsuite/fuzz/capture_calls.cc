// Captures of every kind, begun and ended in any order.
#include <string>

#include "testsuite/fuzz/calls.h"

namespace rondel::fuzz {
namespace {

void BeginCompile(Caller& c) {
  rd_compile_options options = {.target = c.Rarely() ? c.Name() : nullptr,
                                .interpret = c.Number(2),
                                .switches = c.Number(16)};
  rd_compile_begin(c.scope(), c.Sized(options));
  c.Keep(rd_compile_input(c.scope(), c.Name(), c.Spec()));
}

void EndCompile(Caller& c) {
  rd_compile_output(c.scope(), c.Name(), c.tensor());
  c.Remember(Kind::kProgram, rd_compile_end(c.scope()));
}

void EndLoop(Caller& c) {
  const rd_value no[] = {{RD_VALUE_LIST}, {RD_VALUE_BOOL}};
  const rd_tensor goes_on =
      c.has_begun_kernel ? rd_apply(c.scope(), rd_op_find("full"), no, 2) : c.tensor();
  const auto [state, count] = c.Tensors();
  rd_while_end(c.scope(), goes_on, state, count);
  c.KeepResults();
}

void BeginKernel(Caller& c) {
  rd_check_options check = {.ignore_races = c.Number(2),
                            .copies = c.Number(2),
                            .uninitialized = c.Number(3),
                            .skip_floating_point = c.Number(2),
                            .seed = c.Number(2)};
  c.has_begun_kernel = true;
  rd_kernel_begin(c.scope(), c.Name(), c.Below(2) == 0 ? nullptr : c.Sized(check));
}

void EndKernel(Caller& c) {
  const rd_scope scope = c.scope();
  if (rd_kernel_end(scope) == RD_OK) return c.KeepResults();
  rd_error error = {};
  rd_finding finding;
  rd_scope_take_error(scope, &error);
  RequireFair(error);
  const std::string message =
      std::string(error.message).substr(0, c.Rarely() ? c.Below(256) : 1024);
  rd_finding_read(c.Maybe(message.c_str()), c.Sized(finding), c.error());
}

// Declares that it writes all of its second argument.
int32_t Clear(void* /*context*/, const rd_array* arrays, int64_t count, rd_error* /*error*/) {
  if (count > 1) std::fill_n(static_cast<char*>(arrays[1].data), arrays[1].bytes, 0);
  return RD_OK;
}

}  // namespace

const std::vector<Call> kCaptureCalls = {
    BeginCompile,
    EndCompile,
    EndLoop,
    BeginKernel,
    EndKernel,
    [](Caller& c) {
      rd_jit_options options = {.max_captures = c.Number(3), .fullgraph = c.Number(2)};
      c.Remember(Kind::kJit, rd_jit_create(c.Sized(options), c.error()));
    },
    [](Caller& c) {
      const auto [arguments, count] = c.Tensors();
      rd_jit_begin(c.scope(), c.jit(), arguments, count);
    },
    [](Caller& c) {
      const auto [results, count] = c.Tensors();
      rd_jit_end(c.scope(), results, count);
    },
    [](Caller& c) {
      rd_jit_name_arguments(c.scope(), c.Name());
      rd_jit_locate_read(c.scope(), c.Name());
    },
    [](Caller& c) { c.Keep(rd_jit_dynamic_axis(c.scope(), c.tensor(), c.Number(2), c.Name())); },
    [](Caller& c) {
      rd_jit_get_stat(c.jit(), c.Number(5), c.integer(), c.error());
      rd_jit_set_body_reason(c.scope(), c.jit(), c.Name());
      rd_jit_explain(c.scope(), c.jit());
      rd_jit_take_warning(c.scope(), c.jit());
    },
    [](Caller& c) { c.Remember(Kind::kProgram, rd_jit_program(c.scope(), c.jit())); },
    [](Caller& c) {
      const auto [results, count] = c.Tensors();
      const auto [reached, reached_count] = c.Tensors();
      rd_replay replay = 0;
      rd_jit_end_for_replay(c.scope(), results, count, reached, reached_count, c.Maybe(&replay));
      c.Remember(Kind::kReplay, replay);
    },
    [](Caller& c) {
      const auto [reached, count] = c.Tensors();
      rd_jit_replay(c.scope(), c.jit(), c.Handle(Kind::kReplay), reached, count, c.integer());
      c.KeepResults();
    },
    [](Caller& c) { c.Keep(rd_compile_input(c.scope(), c.Name(), c.Spec())); },
    [](Caller& c) { c.Keep(rd_compile_writable_input(c.scope(), c.Name(), c.Spec())); },
    [](Caller& c) {
      const auto [words, count] = c.Words(std::vector(c.Below(2), Type::kScalar));
      c.Keep(rd_compile_scalar_input(c.scope(), c.Name(), c.Number(13), c.Number(1), words, count));
    },
    [](Caller& c) {
      const auto [words, count] = c.Words(std::vector(c.Below(2), Type::kInt));
      rd_compile_dim_input(c.scope(), c.Name(), c.Handle(Kind::kDim), words, count);
    },
    [](Caller& c) { rd_compile_output(c.scope(), c.Name(), c.tensor()); },
    [](Caller& c) { rd_compile_node(c.scope(), c.Number(10), c.Number(3), c.Name()); },
    [](Caller& c) { rd_compile_name_weight(c.scope(), c.tensor(), c.Name(), c.Number(2)); },
    [](Caller& c) { rd_capture_abort(c.scope()); },
    [](Caller& c) { rd_cond_begin(c.scope(), c.tensor()); },
    [](Caller& c) {
      const auto [results, count] = c.Tensors();
      rd_cond_else(c.scope(), results, count);
    },
    [](Caller& c) {
      const auto [results, count] = c.Tensors();
      rd_cond_end(c.scope(), results, count);
      c.KeepResults();
    },
    [](Caller& c) {
      const auto [state, count] = c.Tensors();
      rd_while_begin(c.scope(), c.tensor(), state, count);
      c.KeepResults();
    },
    [](Caller& c) { rd_vmap_begin(c.scope()); },
    [](Caller& c) { c.Keep(rd_vmap_input(c.scope(), c.tensor(), c.Number(2))); },
    [](Caller& c) {
      rd_vmap_output(c.scope(), c.tensor(), c.Number(2));
      rd_vmap_end(c.scope());
      c.KeepResults();
    },
    [](Caller& c) {
      rd_kernel_axis(c.scope(), c.Size(), c.Rarely() ? c.tensor() : 0, c.Number(2));
    },
    [](Caller& c) { c.Keep(rd_kernel_input(c.scope(), c.Name(), c.tensor(), c.Number(2))); },
    [](Caller& c) {
      c.Keep(rd_kernel_output(c.scope(), c.Name(), c.Spec(), c.Below(4) == 3 ? c.tensor() : 0));
    },
    [](Caller& c) { c.Keep(rd_kernel_scratch(c.scope(), c.Name(), c.Spec())); },
    [](Caller& c) { c.Keep(rd_kernel_semaphores(c.scope(), c.Name(), c.Spec())); },
    [](Caller& c) { rd_kernel_locate(c.scope(), c.Name()); },
    [](Caller& c) {
      rd_custom_load(c.Name(), "rw", c.Maybe("/no/such/library.so"), c.Name(), c.error());
      rd_custom_register(c.Name(), c.Rarely() ? c.Name() : "rw", c.Maybe(Clear), nullptr,
                         c.error());
      rd_custom_set_checking(c.Number(2));
    },
    [](Caller& c) {
      const auto [arguments, count] = c.Tensors();
      rd_custom_call(c.scope(), c.Name(), arguments, count);
    },
};

}  // namespace rondel::fuzz

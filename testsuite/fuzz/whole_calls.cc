// Captures that begin and end as they should, around any calls. Chance alone would seldom finish
// one.
#include "testsuite/fuzz/calls.h"

namespace rondel::fuzz {
namespace {

rd_tensor Apply(Caller& c, const char* op, const std::vector<rd_value>& words) {
  return rd_apply(c.scope(), rd_op_find(op), words.data(), std::ssize(words));
}

rd_tensor Predicate(Caller& c) { return Apply(c, "any", {{RD_VALUE_TENSOR, {c.tensor()}}}); }

void Compile(Caller& c) {
  const rd_compile_options options = {.size = sizeof(options), .interpret = c.Below(2)};
  rd_compile_begin(c.scope(), &options);
  c.Keep(rd_compile_input(c.scope(), nullptr, c.Spec()));
  c.Keep(rd_compile_writable_input(c.scope(), nullptr, c.Spec()));
  c.MakeCalls();
  rd_compile_output(c.scope(), nullptr, c.tensor());
  c.Remember(Kind::kProgram, rd_compile_end(c.scope()));
}

void Jit(Caller& c) {
  const rd_tensor argument = c.tensor();
  rd_jit_begin(c.scope(), c.jit(), &argument, 1);
  c.MakeCalls();
  const rd_tensor result = c.tensor();
  rd_replay replay = 0;
  rd_jit_end_for_replay(c.scope(), &result, 1, &argument, 1, &replay);
  c.Remember(Kind::kReplay, replay);
}

void Branch(Caller& c) {
  rd_cond_begin(c.scope(), Predicate(c));
  c.MakeCalls();
  rd_cond_end(c.scope(), nullptr, 0);
}

void Loop(Caller& c) {
  const rd_tensor state = c.tensor();
  rd_while_begin(c.scope(), Predicate(c), &state, 1);
  const rd_tensor next = rd_result(c.scope(), 0);
  c.Keep(next);
  c.MakeCalls();
  rd_while_end(c.scope(), Apply(c, "full", {{RD_VALUE_LIST}, {RD_VALUE_BOOL}}), &next, 1);
  c.KeepResults();
}

void Vmap(Caller& c) {
  rd_vmap_begin(c.scope());
  c.Keep(rd_vmap_input(c.scope(), c.tensor(), 0));
  c.MakeCalls();
  rd_vmap_output(c.scope(), c.tensor(), 0);
  rd_vmap_end(c.scope());
  c.KeepResults();
}

void Kernel(Caller& c) {
  const rd_check_options check = {.size = sizeof(check), .uninitialized = c.Below(3)};
  const rd_tensor input = c.tensor();
  rd_spec spec = {};
  rd_tensor_spec(c.scope(), input, &spec);
  c.has_begun_kernel = true;
  rd_kernel_begin(c.scope(), nullptr, c.Below(2) == 0 ? nullptr : &check);
  rd_kernel_axis(c.scope(), c.Size(), 0, c.Below(2));
  const rd_tensor output = rd_kernel_output(c.scope(), nullptr, &spec, c.Below(2) == 0 ? 0 : input);
  c.Keep(output);
  c.Keep(Apply(c, "program_id", {{RD_VALUE_INT}}));
  c.Keep(rd_kernel_input(c.scope(), nullptr, input, c.Below(2)));
  c.MakeCalls();
  const auto [words, count] = c.Words({Type::kTensor, Type::kIndex, Type::kOperand});
  if (words != nullptr && count > 0) words[0] = {RD_VALUE_TENSOR, {output}};
  rd_apply(c.scope(), rd_op_find("setitem"), words, count);
  rd_kernel_end(c.scope());
  c.KeepResults();
}

void Read(Caller& c) {
  std::vector<int64_t> room(kMaxElements);
  rd_tensor_read(c.scope(), c.tensor(), room.data(), kMaxElements * 8);
}

}  // namespace

const std::vector<Call> kWholeCaptures = {Compile, Jit, Branch, Loop, Vmap, Kernel, Read};

}  // namespace rondel::fuzz

// The forms for users' kernels and their checker.
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "rondel_ops.h"
#include "testsuite/adapters/c/apply_op.h"
#include "testsuite/adapters/c/evaluator.h"

namespace rondel::suite {
namespace {

std::vector<List> Rows(const Value& list) {
  std::vector<List> rows;
  for (const Value& row : std::get<List>(list)) rows.push_back(row.As<List>());
  return rows;
}

std::optional<rd_check_options> CheckFrom(const Value& check) {
  if (check.Is<None>()) return std::nullopt;
  const auto field = [&](int i) { return ToInteger(std::get<List>(check).at(i)); };
  return rd_check_options{.size = sizeof(rd_check_options),
                          .ignore_races = 1 - field(0),
                          .copies = field(1),
                          .uninitialized = field(2),
                          .skip_floating_point = field(3),
                          .seed = field(4)};
}

List DeclareGrid(const Evaluator& e, const Value& grid) {
  List step;
  for (const List& axis : Rows(grid)) {
    const bool is_tensor = axis.at(0).Is<Tensor>();
    rd_kernel_axis(e.scope, is_tensor ? 0 : ToDim(axis[0]), is_tensor ? ToTensor(axis[0]) : 0,
                   ToInteger(axis.at(1)));
    step.emplace_back(Tensor{rd_program_id(e.scope, std::ssize(step))});
  }
  return step;
}

Tensor BlockOf(const Evaluator& e, rd_tensor whole, const Value& block, const List& step) {
  e.CheckScope();
  if (block.Is<None>()) return {whole};
  const List& parts = std::get<List>(block);
  const Numbers shape(parts.at(0));
  const std::vector<rd_tensor> index = Handles(e.Call(parts.at(1).As<Closure>(), step));
  return {rd_block_of(e.scope, whole, shape.data(), shape.size(), index.data(), std::ssize(index))};
}

Value Kernel(const Evaluator& e, const Form& form) {
  const List operands = e.EvaluateAll(form.From(0));
  const std::optional<rd_check_options> check = CheckFrom(operands.at(2));
  rd_kernel_begin(e.scope, operands[0].As<std::string>().c_str(), check ? &*check : nullptr);
  e.CheckScope();
  absl::Cleanup abort = [&] { rd_capture_abort(e.scope); };
  const List step = DeclareGrid(e, operands.at(3));
  const std::vector<List> inputs = Rows(operands.at(4));
  List refs;
  for (const List& input : inputs) {
    const rd_tensor whole = rd_kernel_input(e.scope, input.at(0).As<std::string>().c_str(),
                                            ToTensor(input.at(1)), ToInteger(input.at(3)));
    refs.emplace_back(BlockOf(e, whole, input[2], step));
  }
  for (const List& output : Rows(operands.at(5))) {
    const auto memory = output.at(0).As<Input>();
    const Value& alias = output.at(2);
    const rd_tensor initial = alias.Is<None>() ? 0 : ToTensor(inputs.at(alias.As<int64_t>())[1]);
    const rd_tensor whole = rd_kernel_output(e.scope, memory.name.c_str(), &memory.spec, initial);
    refs.emplace_back(BlockOf(e, whole, output[1], step));
  }
  for (const List& item : Rows(operands.at(6))) {
    const auto memory = item.at(0).As<Input>();
    const auto declare = item.at(1).As<bool>() ? rd_kernel_semaphores : rd_kernel_scratch;
    refs.emplace_back(Tensor{declare(e.scope, memory.name.c_str(), &memory.spec)});
  }
  e.CheckScope();
  e.Call(operands[1].As<Closure>(), refs);
  std::move(abort).Cancel();
  rd_kernel_end(e.scope);
  e.CheckScope();
  return e.Results();
}

Value FieldsOf(const char* message) {
  static const std::vector<std::string> findings = {"race", "uninitialized", "out_of_bounds",
                                                    "unmatched_wait", "unfinished_copy"};
  static const std::vector<std::string> kinds = {"read", "write", "copy_read", "copy_write",
                                                 "wait"};
  rd_finding found = {.size = sizeof found};
  rd_error error;
  Check(rd_finding_read(message, &found, &error), error);
  List accesses;
  for (const rd_access& access : {found.first, found.second}) {
    if (std::ssize(accesses) == found.access_count) break;
    accesses.emplace_back(
        List{kinds.at(access.kind), List(access.step, access.step + access.grid_rank)});
  }
  return List{findings.at(found.kind), std::string(found.kernel), std::string(found.reference),
              List(found.element, found.element + found.rank), accesses};
}

Value Finding(const Evaluator& e, const Form& form) {
  try {
    e.Call(e.Get<Closure>(form[0]), {});
  } catch (const Failure& failure) {
    if (failure.code != "kernel_check") throw;
    return FieldsOf(failure.what());
  }
  return {};
}

}  // namespace

Handlers KernelForms() { return {{"kernel", Kernel}, {"finding", Finding}}; }

}  // namespace rondel::suite

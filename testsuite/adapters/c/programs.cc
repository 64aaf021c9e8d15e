// The forms that make, run and describe programs.
#include <algorithm>
#include <bit>
#include <deque>
#include <fstream>
#include <iterator>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "testsuite/adapters/c/evaluator.h"

namespace rondel::suite {
namespace {

// Calls a function whose last parameter is an rd_error.
template <typename Function, typename... Arguments>
auto Checked(Function function, Arguments... arguments) {
  rd_error error = {};
  const auto result = function(arguments..., &error);
  Check(static_cast<rd_code>(error.code), error);
  return result;
}

const char* OptionalText(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  return text != nullptr ? text->c_str() : nullptr;
}

rd_value WordOf(const Value& value) {
  if (value.Is<None>()) return {RD_VALUE_NONE, {0}};
  if (value.Is<Tensor>()) return {RD_VALUE_TENSOR, {value.As<Tensor>().id}};
  if (value.Is<Symbolic>()) return {RD_VALUE_DIM, {value.As<Symbolic>().id}};
  if (value.Is<bool>()) return {RD_VALUE_BOOL, {value.As<bool>() ? 1 : 0}};
  if (value.Is<double>()) return {RD_VALUE_FLOAT, {.real = value.As<double>()}};
  return {RD_VALUE_INT, {value.As<int64_t>()}};
}

int64_t Count(const Evaluator& e, rd_program program, rd_program_part part) {
  int64_t count = 0;
  rd_program_count(e.scope, program, part, &count);
  e.CheckScope();
  return count;
}

int64_t Attribute(const Evaluator& e, rd_program program, rd_attribute attribute, int64_t index) {
  int64_t value = 0;
  rd_program_attribute(e.scope, program, attribute, index, &value);
  e.CheckScope();
  return value;
}

int64_t Find(rd_program program, rd_program_part part, const Value& name) {
  int64_t index = 0;
  Checked(rd_program_find, program, part, OptionalText(name), &index);
  return index;
}

std::string Text(const Evaluator& e, const char* text) {
  e.CheckScope();
  return text;
}

Array Bytes(const std::string& text) {
  Array array = Allocate({.dtype = RD_UINT8, .rank = 1, .shape = {std::ssize(text)}});
  text.copy(array.bytes->data(), text.size());
  return array;
}

// ---- Compiling ----

// Gives no tensor for a dim.
std::optional<rd_tensor> Declare(rd_scope scope, const Input& input) {
  const char* name = input.name.c_str();
  const int64_t defaults = input.fallback.kind != RD_VALUE_NONE ? 1 : 0;
  switch (input.kind) {
    case RD_INPUT_TENSOR:
      return rd_compile_input(scope, name, &input.spec);
    case RD_INPUT_WRITABLE:
      return rd_compile_writable_input(scope, name, &input.spec);
    case RD_INPUT_SCALAR:
      return rd_compile_scalar_input(scope, name, input.spec.dtype, input.spec.device,
                                     &input.fallback, defaults);
    default:
      rd_compile_dim_input(scope, name, input.dim, &input.fallback, defaults);
      return std::nullopt;
  }
}

void DeclareNodes(rd_scope scope, const Value& nest) {
  if (!nest.Is<List>()) {
    const char* text = OptionalText(nest);
    const int64_t kind = text != nullptr     ? RD_NODE_TEXT
                         : nest.Is<None>()   ? RD_NODE_NONE
                         : nest.Is<bool>()   ? RD_NODE_BOOL
                         : nest.Is<double>() ? RD_NODE_FLOAT
                                             : RD_NODE_INT;
    rd_compile_node(scope, kind, text != nullptr ? 0 : WordOf(nest).as.integer, text);
    return;
  }
  const auto items = nest.As<List>();
  const int64_t kind = IndexOf(items.at(0).As<std::string>(), {"result", "tuple", "list", "map"});
  if (kind == RD_NODE_OUTPUT) {
    rd_compile_node(scope, kind, items.at(1).As<int64_t>(), nullptr);
    return;
  }
  rd_compile_node(scope, kind, (std::ssize(items) - 1) / (kind == RD_NODE_MAP ? 2 : 1), nullptr);
  for (const Value& item : std::span(items).subspan(1)) DeclareNodes(scope, item);
}

Value Compile(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  rd_compile_options options = {};
  options.size = sizeof(options);
  options.interpret = given.at(1).As<bool>() ? 1 : 0;
  options.target = OptionalText(given.at(2));
  for (const Value& name : given.at(3).As<List>()) {
    options.switches |=
        1 << IndexOf(name.As<std::string>(), {"no_fusion", "no_planning", "poison", "verify"});
  }
  rd_compile_begin(e.scope, &options);
  e.CheckScope();
  for (const Value& weight : given.at(4).As<List>()) {
    const auto pair = weight.As<List>();
    rd_compile_name_weight(e.scope, pair.at(1).As<Tensor>().id, OptionalText(pair.at(0)), 0);
  }
  List inputs;
  for (const Value& spec : std::span(given).subspan(6)) {
    if (const auto tensor = Declare(e.scope, spec.As<Input>()))
      inputs.emplace_back(Tensor{*tensor});
  }
  for (const Value& output : RunBody(e, given.at(0).As<Closure>(), inputs)) {
    rd_compile_output(e.scope, nullptr, output.As<Tensor>().id);
  }
  if (!given.at(5).Is<None>()) DeclareNodes(e.scope, given.at(5));
  const rd_program program = rd_compile_end(e.scope);
  e.CheckScope();
  return Program{e.shared->handles.Add(program)};
}

Value Writable(const Evaluator& e, const Form& form) {
  auto input = e.Get<Input>(form[0]);
  input.kind = RD_INPUT_WRITABLE;
  return input;
}

Value ScalarInput(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  const rd_spec spec = {.dtype = given.at(1).As<DType>().id, .device = given.at(2).As<int64_t>()};
  return Input{given.at(0).As<std::string>(), spec, RD_INPUT_SCALAR, 0, WordOf(given.at(3))};
}

Value DimInput(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  return Input{
      given.at(0).As<std::string>(), {}, RD_INPUT_DIM, ToDim(given.at(1)), WordOf(given.at(2))};
}

Value Save(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  std::vector<std::string> targets;
  for (const Value& target : std::span(given).subspan(2))
    targets.push_back(target.As<std::string>());
  rd_program_save(e.scope, given.at(0).As<Program>().id, OptionalText(given.at(1)),
                  targets.empty() ? nullptr : absl::StrJoin(targets, ",").c_str());
  return {};
}

Value Load(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  const auto number = [&](int i) { return given.at(i).As<int64_t>(); };
  const rd_load_options options = {sizeof(options),
                                   number(1),
                                   number(2),
                                   number(3),
                                   number(4),
                                   OptionalText(given.at(5)),
                                   given.at(6).As<bool>() ? 1 : 0,
                                   given.at(7).As<bool>() ? 1 : 0};
  return Program{e.shared->handles.Add(Checked(rd_program_load, OptionalText(given[0]), &options))};
}

Value LoadOnnx(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  std::vector<std::string> names;
  std::vector<int64_t> bounds;
  for (const Value& item : given.at(1).As<List>()) {
    const auto dim = item.As<List>();
    names.push_back(dim.at(0).As<std::string>());
    bounds.insert(bounds.end(), {dim.at(1).As<int64_t>(), dim.at(2).As<int64_t>()});
  }
  const auto number = [&](int i) { return given.at(i).As<int64_t>(); };
  const rd_load_options options = {sizeof(options), number(2), number(3),
                                   number(4),       number(5), OptionalText(given.at(6))};
  const auto load = [&](auto function, auto... source) {
    return Program{e.shared->handles.Add(Checked(function, source..., &options,
                                                 absl::StrJoin(names, "\n").c_str(), bounds.data(),
                                                 std::ssize(bounds)))};
  };
  if (!given[0].Is<Array>()) return load(rd_program_load_onnx, OptionalText(given[0]));
  const rd_array content = given[0].As<Array>().View();
  return load(rd_program_load_onnx_bytes, content.data, content.bytes);
}

Value Send(const Evaluator& e, const Form& form) {
  int64_t size = 0;
  const void* bytes = rd_program_to_bytes(e.scope, e.Get<Program>(form[0]).id, &size);
  e.CheckScope();
  return Program{e.shared->handles.Add(Checked(rd_program_from_bytes, bytes, size, nullptr))};
}

Value Close(const Evaluator& e, const Form& form) {
  if (rd_release(e.Get<Program>(form[0]).id) != RD_OK) throw Failure("closed", "it was released");
  return {};
}

Value SeedProgram(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  Checked(rd_program_manual_seed, given.at(0).As<Program>().id, given.at(1).As<int64_t>());
  return {};
}

Value Mappings(const Evaluator& /*e*/, const Form& /*form*/) {
  std::ifstream maps("/proc/self/maps");
  return int64_t{std::count(std::istreambuf_iterator<char>(maps), {}, '\n')};
}

// ---- Calling ----

// Puts the arguments that have names in their places. C leaves that to its caller.
List InOrder(rd_program program, List positional, const List& named) {
  for (const Value& item : named) {
    const auto pair = item.As<List>();
    const size_t index = Find(program, RD_PROGRAM_INPUTS, pair.at(0));
    positional.resize(std::max(positional.size(), index + 1));
    if (!positional[index].Is<None>()) {
      throw Failure("type", absl::StrCat("got the input '", OptionalText(pair[0]), "' twice"));
    }
    positional[index] = pair.at(1);
  }
  return positional;
}

// Host arrays, numbers and `none`, as C takes them.
class HostArguments {
 public:
  explicit HostArguments(List values) : values_(std::move(values)) {
    for (const Value& value : values_) arrays_.push_back(View(value));
  }

  rd_array* data() { return arrays_.data(); }
  int64_t size() const { return std::ssize(arrays_); }

 private:
  rd_array View(const Value& value) {
    if (value.Is<Array>()) return value.As<Array>().View();
    if (value.Is<None>()) return {.spec = {.rank = RD_RANK_ABSENT}};
    const int64_t dtype = value.Is<bool>() ? RD_BOOL : value.Is<double>() ? RD_FLOAT64 : RD_INT64;
    return {{.dtype = dtype, .rank = RD_RANK_NUMBER},
            &numbers_.emplace_back(WordOf(value).as.integer),
            sizeof(int64_t)};
  }

  const List values_;
  std::deque<int64_t> numbers_;
  std::vector<rd_array> arrays_;
};

Value Run(const Evaluator& e, const Form& form) {
  const rd_program program = e.Get<Program>(form[0]).id;
  HostArguments inputs(e.EvaluateAll(form.From(1)));
  std::vector<rd_array> outputs(Count(e, program, RD_PROGRAM_OUTPUTS));
  const auto call = [&](auto function) {
    Checked(function, program, inputs.data(), inputs.size(), outputs.data(), std::ssize(outputs));
  };
  call(rd_program_size_outputs);
  List results;
  for (rd_array& output : outputs) {
    output = results.emplace_back(Allocate(output.spec)).As<Array>().View();
  }
  call(rd_program_run);
  return results;
}

Value Specialize(const Evaluator& e, const Form& form) {
  const rd_program program = e.Get<Program>(form[0]).id;
  HostArguments inputs(e.EvaluateAll(form.From(1)));
  return Program{
      e.shared->handles.Add(Checked(rd_program_specialize, program, inputs.data(), inputs.size()))};
}

Value RunInto(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  const rd_program program = given.at(0).As<Program>().id;
  HostArguments outputs(given.at(1).As<List>());
  HostArguments inputs(InOrder(program, given.at(2).As<List>(), given.at(3).As<List>()));
  Checked(rd_program_run, program, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  return {};
}

// Reads the node at `next` and all below it.
Value ReadNest(const Evaluator& e, rd_program program, const List& results, int64_t& next) {
  const int64_t node = next++;
  const int64_t value = Attribute(e, program, RD_ATTRIBUTE_NODE_VALUE, node);
  const int64_t kind = Attribute(e, program, RD_ATTRIBUTE_NODE_KIND, node);
  if (kind == RD_NODE_OUTPUT) return results.at(value);
  if (kind == RD_NODE_NONE) return {};
  if (kind == RD_NODE_BOOL) return value != 0;
  if (kind == RD_NODE_INT) return value;
  if (kind == RD_NODE_FLOAT) return std::bit_cast<double>(value);
  if (kind == RD_NODE_TEXT)
    return Text(e, rd_program_name(e.scope, program, RD_PROGRAM_NODES, node));
  List items = {std::string(kind == RD_NODE_TUPLE  ? "tuple"
                            : kind == RD_NODE_LIST ? "list"
                                                   : "map")};
  for (int64_t left = kind >= RD_NODE_MAP ? 2 * value : value; left > 0; --left) {
    items.push_back(ReadNest(e, program, results, next));
  }
  return items;
}

Value Invoke(const Evaluator& e, const Form& form) {
  const List given = e.EvaluateAll(form.From(0));
  const rd_program program = given.at(0).As<Program>().id;
  std::vector<rd_value> words;
  for (const Value& argument : InOrder(program, given.at(1).As<List>(), given.at(2).As<List>())) {
    words.push_back(WordOf(argument));
  }
  rd_program_call_words(e.scope, program, words.data(), std::ssize(words));
  e.CheckScope();
  int64_t next = 0;
  return ReadNest(e, program, e.Results(), next);
}

Value ReplaceWeights(const Evaluator& e, const Form& form) {
  const rd_program program = e.Get<Program>(form[0]).id;
  std::vector<int64_t> indices;
  List values;
  for (const Value& pair : e.Get<List>(form[1])) {
    indices.push_back(Find(program, RD_PROGRAM_WEIGHTS, pair.As<List>().at(0)));
    values.push_back(pair.As<List>().at(1));
  }
  HostArguments arrays(values);
  Checked(rd_program_replace_weights, program, indices.data(), arrays.data(), arrays.size());
  return {};
}

Value FreeIntermediates(const Evaluator& e, const Form& form) {
  Checked(rd_program_free_intermediates, e.Get<Program>(form[0]).id);
  return {};
}

// ---- Describing ----

// The operands of a form that takes a program and the values of its dims.
struct Sized {
  Sized(const Evaluator& e, const Form& form) : program(e.Get<Program>(form[0]).id) {
    for (const Value& pair : e.Get<List>(form[1])) {
      absl::StrAppend(&names, values.empty() ? "" : "\n", pair.As<List>().at(0).As<std::string>());
      values.push_back(pair.As<List>().at(1).As<int64_t>());
    }
  }

  rd_program program;
  std::string names;
  std::vector<int64_t> values;
};

Value Names(const Evaluator& e, const Form& form) {
  const rd_program program = e.Get<Program>(form[0]).id;
  const auto part = static_cast<rd_program_part>(
      IndexOf(e.Get<std::string>(form[1]), {"inputs", "outputs", "", "weights"}));
  List names;
  for (int64_t i = 0; i < Count(e, program, part); ++i) {
    names.emplace_back(Text(e, rd_program_name(e.scope, program, part, i)));
  }
  return names;
}

Value Batches(const Evaluator& e, const Form& form) {
  const rd_program program = e.Get<Program>(form[0]).id;
  List batches;
  for (int64_t i = 0; i < Count(e, program, RD_PROGRAM_BATCHES); ++i) {
    batches.emplace_back(Attribute(e, program, RD_ATTRIBUTE_BATCH_STEPS, i));
  }
  return batches;
}

Value Memory(const Evaluator& e, const Form& form) {
  const Sized sized(e, form);
  rd_memory memory = {sizeof(memory)};
  Checked(rd_program_memory_for, sized.program, sized.names.c_str(), sized.values.data(),
          std::ssize(sized.values), &memory);
  return List{memory.weights, memory.arena, memory.outputs};
}

Value OutputShapes(const Evaluator& e, const Form& form) {
  const Sized sized(e, form);
  std::vector<rd_array> outputs(Count(e, sized.program, RD_PROGRAM_OUTPUTS));
  Checked(rd_program_size_outputs_for, sized.program, sized.names.c_str(), sized.values.data(),
          std::ssize(sized.values), outputs.data(), std::ssize(outputs));
  List shapes;
  for (const rd_array& output : outputs) {
    shapes.emplace_back(List(output.spec.shape, output.spec.shape + output.spec.rank));
  }
  return shapes;
}

Value Profile(const Evaluator& e, const Form& form) {
  const rd_program program = e.Get<Program>(form[0]).id;
  const auto runs = e.Get<int64_t>(form[1]);
  HostArguments inputs(e.EvaluateAll(form.From(2)));
  OwnedHandles owned;
  const rd_profile profile =
      owned.Add(Checked(rd_program_profile, program, inputs.data(), inputs.size(), runs));
  const auto figure = [&](rd_figure which, int64_t step) {
    int64_t value = 0;
    rd_profile_figure(e.scope, profile, which, step, &value);
    return value;
  };
  List steps;
  for (int64_t i = 0; i < figure(RD_FIGURE_STEPS, 0); ++i) {
    steps.emplace_back(List{Bytes(Text(e, rd_profile_label(e.scope, profile, i))),
                            std::string(rd_device_name(figure(RD_FIGURE_STEP_DEVICE, i))),
                            figure(RD_FIGURE_STEP_NANOSECONDS, i), figure(RD_FIGURE_STEP_OPS, i),
                            figure(RD_FIGURE_STEP_BYTES_MOVED, i),
                            figure(RD_FIGURE_STEP_BYTES_LIVE, i)});
  }
  return List{steps, figure(RD_FIGURE_CALL_NANOSECONDS, 0), figure(RD_FIGURE_RUNS, 0),
              Bytes(Text(e, rd_profile_table(e.scope, profile))),
              Bytes(Text(e, rd_profile_trace(e.scope, profile)))};
}

Value DrawMemory(const Evaluator& e, const Form& form) {
  const Sized sized(e, form);
  return Bytes(Text(e, rd_program_draw_memory(e.scope, sized.program, sized.names.c_str(),
                                              sized.values.data(), std::ssize(sized.values))));
}

Value DrawGraph(const Evaluator& e, const Form& form) {
  return Bytes(Text(e, rd_program_draw_graph(e.scope, e.Get<Program>(form[0]).id)));
}

Value KernelCount(const Evaluator& e, const Form& form) {
  return Count(e, e.Get<Program>(form[0]).id, RD_PROGRAM_KERNELS);
}

Value Target(const Evaluator& e, const Form& form) {
  return Text(e, rd_program_target(e.scope, e.Get<Program>(form[0]).id));
}

}  // namespace

Handlers ProgramForms() {
  return {
      {"compile", Compile},
      {"writable", Writable},
      {"scalar-input", ScalarInput},
      {"dim-input", DimInput},
      {"save", Save},
      {"load", Load},
      {"load-onnx", LoadOnnx},
      {"specialize", Specialize},
      {"send", Send},
      {"close", Close},
      {"seed-program", SeedProgram},
      {"mappings", Mappings},
      {"collect", [](const Evaluator&, const Form&) { return Value(); }},
      {"run", Run},
      {"run-into", RunInto},
      {"invoke", Invoke},
      {"replace-weights", ReplaceWeights},
      {"free-intermediates", FreeIntermediates},
      {"names", Names},
      {"kernel-count", KernelCount},
      {"batches", Batches},
      {"target", Target},
      {"memory", Memory},
      {"output-shapes", OutputShapes},
      {"profile", Profile},
      {"draw-graph", DrawGraph},
      {"draw-memory", DrawMemory},
  };
}

}  // namespace rondel::suite

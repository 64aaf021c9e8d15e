// The forms for host code: variables, control flow, threads and reporting.
#include <pthread.h>

#include <algorithm>
#include <exception>
#include <list>

#include "absl/strings/str_cat.h"
#include "testsuite/adapters/c/apply_op.h"
#include "testsuite/adapters/c/evaluator.h"

namespace rondel::suite {
namespace {

void Assign(const Evaluator& e, std::string_view name, Value value) {
  Frame* frame = e.frame.get();
  while (frame != nullptr && !frame->variables.contains(name)) frame = frame->parent.get();
  (frame != nullptr ? frame : e.frame.get())->variables[name] = std::move(value);
}

Value Do(const Evaluator& e, const Form& form) {
  Value last;
  for (const Form& step : form.From(0)) last = e.Evaluate(step);
  return last;
}

Value Set(const Evaluator& e, const Form& form) {
  Assign(e, form[0].text, e.Evaluate(form[1]));
  return {};
}

Value Repeat(const Evaluator& e, const Form& form) {
  const auto count = e.Get<int64_t>(form[1]);
  for (int64_t i = 0; i < count; ++i) {
    Assign(e, form[0].text, i);
    e.Evaluate(form[2]);
  }
  return {};
}

Value Item(const Evaluator& e, const Form& form) {
  const auto list = e.Get<List>(form[0]);
  return list.at(e.Get<int64_t>(form[1]));
}

template <typename Number>
Value Compute(std::string_view op, Number a, Number b) {
  if (op == "add") return a + b;
  if (op == "subtract") return a - b;
  if (op == "multiply") return a * b;
  if (op == "equal") return a == b;
  if (op == "less") return a < b;
  if constexpr (std::is_integral_v<Number>) {
    if (op == "floor_divide") return a / b;
    if (op == "remainder") return a % b;
  }
  throw std::invalid_argument(absl::StrCat("unknown arithmetic ", op));
}

Value Arithmetic(const Evaluator& e, const Form& form) {
  const std::string_view op = form[0].text;
  const Value a = e.Evaluate(form[1]);
  const Value b = e.Evaluate(form[2]);
  if (a.Is<Symbolic>() || b.Is<Symbolic>()) {
    rd_dim dim = 0;
    rd_dim_apply(e.scope, IndexOf(op, {"add", "subtract", "multiply", "floor_divide", "remainder"}),
                 ToDim(a), ToDim(b), &dim);
    return FromDim(dim);
  }
  if (a.Is<double>() || b.Is<double>()) return Compute(op, ToReal(a), ToReal(b));
  return Compute(op, a.As<int64_t>(), b.As<int64_t>());
}

struct Worker {
  static void* Run(void* argument) {
    auto& worker = *static_cast<Worker*>(argument);
    try {
      OwnedHandles own;
      const Evaluator evaluator{own.Add(rd_scope_create(0)), nullptr, worker.shared};
      evaluator.Call(worker.closure, {});
    } catch (...) {
      worker.error = std::current_exception();
    }
    return nullptr;
  }

  Closure closure;
  Case* shared;
  std::exception_ptr error = nullptr;
  pthread_t thread = {};
};

Value Threads(const Evaluator& e, const Form& form) {
  const auto stack_bytes = e.Get<int64_t>(form[0]);
  std::list<Worker> workers;
  for (const Form& function : form.From(1)) workers.push_back({e.Get<Closure>(function), e.shared});
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack_bytes != 0 && pthread_attr_setstacksize(&attributes, stack_bytes) != 0) {
    throw std::invalid_argument("no thread can have a stack of that size");
  }
  for (Worker& worker : workers) {
    if (pthread_create(&worker.thread, &attributes, Worker::Run, &worker) != 0) std::terminate();
  }
  pthread_attr_destroy(&attributes);
  for (const Worker& worker : workers) pthread_join(worker.thread, nullptr);
  for (const Worker& worker : workers) {
    if (worker.error) std::rethrow_exception(worker.error);
  }
  return {};
}

Value Scribble(const Evaluator& e, const Form& form) {
  const auto array = e.Get<Array>(form[0]);
  std::fill_n(array.bytes->data(), array.bytes->size(), '\0');
  return {};
}

Value Observe(const Evaluator& e, const Form& form) {
  PrintLine(absl::StrCat("value ", form[0].text, " ", Print(e, e.Evaluate(form[1]))));
  return {};
}

Value Attempt(const Evaluator& e, const Form& form) {
  try {
    e.Evaluate(form[1]);
    PrintLine(absl::StrCat("ok ", form[0].text));
  } catch (const std::exception&) {
    PrintLine(absl::StrCat("error ", form[0].text, " ", DescribeException()));
  }
  return {};
}

}  // namespace

Handlers HostForms() {
  using E = const Evaluator&;
  using F = const Form&;
  return {
      {"do", Do},
      {"set", Set},
      {"if", [](E e, F form) { return e.Evaluate(form[e.Get<bool>(form[0]) ? 1 : 2]); }},
      {"repeat", Repeat},
      {"item", Item},
      {"arithmetic", Arithmetic},
      {"function", [](E e, F form) -> Value { return Closure{&form, e.frame}; }},
      {"threads", Threads},
      {"throw", [](E, F) -> Value { throw Failure("host", "the case threw"); }},
      {"scribble", Scribble},
      {"observe", Observe},
      {"attempt", Attempt},
  };
}

}  // namespace rondel::suite

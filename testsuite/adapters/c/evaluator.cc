#include "testsuite/adapters/c/evaluator.h"

#include <algorithm>
#include <array>
#include <iostream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace rondel::suite {
namespace {

Handlers AllForms() {
  Handlers all = ValueForms();
  all.merge(HostForms());
  all.merge(TensorForms());
  all.merge(CaptureForms());
  all.merge(ProgramForms());
  all.merge(RegionForms());
  all.merge(KernelForms());
  return all;
}

Value LookUp(std::string_view word, const Frame* frame) {
  if (word == "none") return {};
  if (word == "true" || word == "false") return word == "true";
  if (word == "ellipsis") return Ellipsis{};
  for (; frame != nullptr; frame = frame->parent.get()) {
    const auto found = frame->variables.find(word);
    if (found != frame->variables.end()) return found->second;
  }
  throw std::invalid_argument(absl::StrCat("no variable is named ", word));
}

}  // namespace

void Check(rd_code code, const rd_error& error) {
  static constexpr std::array kNames = {
      "ok", "value",       "type",     "index",     "memory",   "jit",         "closed",
      "io", "unsupported", "internal", "cancelled", "deadline", "kernel_check"};
  if (code != RD_OK) throw Failure(kNames.at(code), error.message);
}

std::string DescribeException() {
  std::string text;
  try {
    throw;
  } catch (const Failure& failure) {
    text = absl::StrCat(failure.code, " ", failure.what());
  } catch (const std::exception& fault) {
    text = absl::StrCat("adapter ", fault.what());
  }
  return absl::StrReplaceAll(text, {{"\n", " "}});
}

void PrintLine(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::cout << line << '\n' << std::flush;
}

OwnedHandles::~OwnedHandles() {
  for (const rd_handle handle : handles_) rd_release(handle);
}

rd_handle OwnedHandles::Add(rd_handle handle) {
  const std::scoped_lock lock(mutex_);
  return handles_.emplace_back(handle);
}

Value Evaluator::Evaluate(const Form& form) const {
  static const Handlers handlers = AllForms();
  if (form.kind == Form::Kind::kInteger) return form.integer;
  if (form.kind == Form::Kind::kString) return std::string(form.text);
  if (form.kind == Form::Kind::kWord) return LookUp(form.text, frame.get());
  const std::string_view name = form.items.at(0).text;
  const auto handler = handlers.find(name);
  if (handler == handlers.end()) throw std::invalid_argument(absl::StrCat("unknown form ", name));
  Value result = handler->second(*this, form);
  CheckScope();
  return result;
}

List Evaluator::EvaluateAll(std::span<const Form> forms) const {
  List values;
  for (const Form& form : forms) values.push_back(Evaluate(form));
  return values;
}

List Evaluator::Call(const Closure& closure, const List& arguments) const {
  const Form& function = *closure.form;
  const Evaluator inner{scope, std::make_shared<Frame>(), shared};
  inner.frame->parent = closure.frame;
  for (size_t i = 0; i < function[0].items.size(); ++i) {
    inner.frame->variables[function[0].items[i].text] = arguments.at(i);
  }
  return inner.Get<List>(function[1]);
}

List Evaluator::Results() const {
  List results;
  for (int64_t i = 0; i < rd_result_count(scope); ++i) {
    results.emplace_back(Tensor{rd_result(scope, i)});
  }
  return results;
}

void Evaluator::CheckScope() const {
  rd_error error;
  Check(rd_scope_take_error(scope, &error), error);
}

std::vector<rd_tensor> Handles(const List& tensors) {
  std::vector<rd_tensor> handles;
  for (const Value& tensor : tensors) handles.push_back(tensor.As<Tensor>().id);
  return handles;
}

int64_t IndexOf(std::string_view name, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) throw std::invalid_argument(absl::StrCat("unknown name ", name));
  return found - names.begin();
}

}  // namespace rondel::suite

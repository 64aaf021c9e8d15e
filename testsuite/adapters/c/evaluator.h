// Evaluates the forms of testsuite/PROTOCOL.md through the C API.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "c_api/rondel.h"
#include "testsuite/adapters/c/form.h"
#include "testsuite/adapters/c/value.h"

namespace rondel::suite {

// An error of Rondel's, or the one that `throw` raises. Any other exception is the adapter's fault.
struct Failure : std::runtime_error {
  Failure(std::string_view code, const std::string& message) : runtime_error(message), code(code) {}

  std::string_view code;
};

// Throws if there is an error.
void Check(rd_code code, const rd_error& error);

// Such as "value add: ...", for the exception being handled.
std::string DescribeException();

void PrintLine(const std::string& line);

// Handles that last until this is destroyed.
class OwnedHandles {
 public:
  ~OwnedHandles();
  rd_handle Add(rd_handle handle);

 private:
  std::mutex mutex_;
  std::vector<rd_handle> handles_;
};

// What the threads of one case share.
struct Case {
  OwnedHandles handles;
  std::mutex warnings_mutex;
  std::string warnings;  // One on each line.
};

// Where a form is evaluated. Cheap to copy.
struct Evaluator {
  Value Evaluate(const Form& form) const;
  List EvaluateAll(std::span<const Form> forms) const;
  template <typename T>
  T Get(const Form& form) const {
    return Evaluate(form).As<T>();
  }

  List Call(const Closure& closure, const List& arguments) const;
  // The tensors that the last call into the scope made.
  List Results() const;
  // Throws the scope's error, if it has one.
  void CheckScope() const;

  rd_scope scope;
  std::shared_ptr<Frame> frame;
  Case* shared;
};

// Each file of the adapter evaluates one section of the protocol.
using Handler = Value (*)(const Evaluator& evaluator, const Form& form);
using Handlers = std::map<std::string_view, Handler>;
Handlers ValueForms();
Handlers HostForms();
Handlers TensorForms();
Handlers CaptureForms();
Handlers ProgramForms();
Handlers RegionForms();
Handlers KernelForms();

std::vector<rd_tensor> Handles(const List& tensors);

// Runs the body of the capture that has just begun, and aborts the capture if the body throws.
List RunBody(const Evaluator& e, const Closure& body, const List& arguments);

// A dim is an integer unless it is symbolic.
rd_dim ToDim(const Value& value);
Value FromDim(rd_dim dim);

// The value as `observe` prints it.
std::string Print(const Evaluator& evaluator, const Value& value);
Array Read(const Evaluator& evaluator, Tensor tensor);
// Zeros of a spec whose dims are literal.
Array Allocate(const rd_spec& spec);

// The place of a name among the names of an enum.
int64_t IndexOf(std::string_view name, std::initializer_list<std::string_view> names);

}  // namespace rondel::suite

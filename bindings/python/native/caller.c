#include "bindings/python/native/caller.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>

#include "bindings/python/native/arrays.h"
#include "bindings/python/native/dispatcher.h"
#include "bindings/python/native/interrupts.h"
#include "bindings/python/native/ndarrays.h"
#include "bindings/python/native/objects.h"

// A call with more inputs or outputs than fit on the stack goes through Python.
enum { kMostInputs = 128, kMostOutputs = 64 };

// What the quick paths answer. kDeclined has changed nothing and raised nothing.
typedef enum { kFailed, kDone, kDeclined } Outcome;

typedef struct {
  PyObject base;
  PyObject* program;
  PyObject* index_of_input;
  PyObject* output_names;
  // Makes the result from the tuple of outputs; or None, if it is the only output.
  PyObject* nest;
  Py_ssize_t input_count;
  Py_ssize_t output_count;
  // No input is writable, and all are on the CPU.
  char only_reads_host;
  // Sizing its outputs may compile.
  char specializes;
  // Of each input: whether it is writable, and whether it is on the CPU.
  char is_writable[kMostInputs];
  char is_on_cpu[kMostInputs];
} Caller;

// Puts the arguments from `first` on in the order of the inputs, with NULL for those left out.
static int Arrange(const Caller* self, PyObject* args, Py_ssize_t first, PyObject* kwargs,
                   PyObject** given) {
  const Py_ssize_t listed = PyTuple_Size(args) - first;
  if (self->input_count > kMostInputs || listed > self->input_count) return 0;
  for (Py_ssize_t i = 0; i < self->input_count; ++i) {
    given[i] = i < listed ? PyTuple_GetItem(args, first + i) : NULL;
  }
  PyObject* name = NULL;
  PyObject* value = NULL;
  for (Py_ssize_t position = 0; kwargs != NULL && PyDict_Next(kwargs, &position, &name, &value);) {
    PyObject* index = PyDict_GetItem(self->index_of_input, name);
    if (index == NULL || given[PyLong_AsSsize_t(index)] != NULL) return 0;
    given[PyLong_AsSsize_t(index)] = value;
  }
  return 1;
}

// For a plain number, or for nothing.
static int ToNumber(PyObject* object, rd_value* word) {
  int overflow = 0;
  if (object == NULL) {
    *word = (rd_value){.kind = RD_VALUE_NONE};
  } else if (PyBool_Check(object)) {
    *word = (rd_value){.kind = RD_VALUE_BOOL, .as.integer = object == Py_True};
  } else if (PyLong_CheckExact(object)) {
    *word = (rd_value){RD_VALUE_INT, {.integer = PyLong_AsLongLongAndOverflow(object, &overflow)}};
  } else if (PyFloat_CheckExact(object)) {
    *word = (rd_value){.kind = RD_VALUE_FLOAT, .as.real = PyFloat_AsDouble(object)};
  } else {
    return 0;
  }
  return overflow == 0;
}

// ---- On tensors ----

typedef struct {
  rd_value words[kMostInputs];
  // The tensors made of arrays.
  PyObject* copies[kMostInputs];
  Py_ssize_t copy_count;
} TensorCall;

// The caller then drops the copies, whatever this returns.
static int ToWords(const Caller* self, rd_scope scope, PyObject** given, TensorCall* call) {
  call->copy_count = 0;
  for (Py_ssize_t i = 0; i < self->input_count; ++i) {
    PyObject* object = given[i];
    if (object != NULL && IsArray(object) && self->is_on_cpu[i] && !self->is_writable[i]) {
      object = CopyArray(scope, object);
      if (object == NULL) {
        PyErr_Clear();
        return 0;
      }
      call->copies[call->copy_count++] = object;
    }
    if (object != NULL && IsTensor(object)) {
      call->words[i] = (rd_value){.kind = RD_VALUE_TENSOR, .as.integer = HandleOf(object)};
    } else if (!ToNumber(object, &call->words[i])) {
      if (!IsDim(object)) return 0;
      call->words[i] = (rd_value){.kind = RD_VALUE_DIM, .as.integer = HandleOf(object)};
    }
  }
  return 1;
}

static void DropCopies(TensorCall* call) {
  for (Py_ssize_t i = 0; i < call->copy_count; ++i) Py_DECREF(call->copies[i]);
}

// Gives the tuple of outputs.
static PyObject* CallWords(const Caller* self, rd_scope scope, const rd_value* words) {
  PyThreadState* thread = PyEval_SaveThread();
  const rd_code code =
      rd_program_call_words(scope, HandleOf(self->program), words, self->input_count);
  PyEval_RestoreThread(thread);
  return code == RD_OK || CheckScope(scope) ? FromResults(scope) : NULL;
}

static PyObject* CallOnTensors(PyObject* object, rd_scope scope, PyObject* args, PyObject* kwargs) {
  const Caller* self = (Caller*)object;
  PyObject* given[kMostInputs];
  if (Arrange(self, args, 0, kwargs, given)) {
    TensorCall call;
    const int is_plain = ToWords(self, scope, given, &call);
    PyObject* outputs = is_plain ? CallWords(self, scope, call.words) : NULL;
    DropCopies(&call);
    if (is_plain) return outputs;
  }
  return PyObject_CallMethod(object, "_convert_and_call", "OO", args, kwargs ? kwargs : Py_None);
}

// ---- On arrays ----

typedef struct {
  rd_array inputs[kMostInputs];
  rd_array outputs[kMostOutputs];
  // The arrays are held, since another thread may empty the list or the dict that they came in.
  PyObject* held[kMostInputs + kMostOutputs];
  Py_ssize_t held_count;
} ArrayCall;

static int Borrow(PyObject* object, int must_be_writable, rd_array* array, ArrayCall* call) {
  if (!DescribeDense(object, must_be_writable, array)) return 0;
  call->held[call->held_count++] = Py_NewRef(object);
  return 1;
}

static void ReturnBorrowed(ArrayCall* call) {
  while (call->held_count > 0) Py_DECREF(call->held[--call->held_count]);
}

static int BorrowOutputs(const Caller* self, PyObject* outputs, ArrayCall* call) {
  if (self->output_count > kMostOutputs) return 0;
  const int is_dict = PyDict_CheckExact(outputs);
  const int is_list = PyList_CheckExact(outputs);
  if (!is_dict && !is_list && !PyTuple_CheckExact(outputs)) {
    return self->output_count == 1 && Borrow(outputs, 1, call->outputs, call);
  }
  if (PyObject_Size(outputs) != self->output_count) return 0;
  for (Py_ssize_t i = 0; i < self->output_count; ++i) {
    PyObject* array = is_dict ? PyDict_GetItem(outputs, PyTuple_GetItem(self->output_names, i))
                              : (is_list ? PyList_GetItem : PyTuple_GetItem)(outputs, i);
    if (array == NULL || !Borrow(array, 1, &call->outputs[i], call)) return 0;
  }
  return 1;
}

// The number is kept in the array's own shape, which it has no other use for.
static void NumberAsArray(const rd_value* word, rd_array* array) {
  array->spec.rank = word->kind == RD_VALUE_NONE ? RD_RANK_ABSENT : RD_RANK_NUMBER;
  array->spec.dtype = word->kind == RD_VALUE_FLOAT  ? RD_FLOAT64
                      : word->kind == RD_VALUE_BOOL ? RD_BOOL
                                                    : RD_INT64;
  array->spec.shape[0] = word->as.integer;
  array->data = array->spec.shape;
  array->bytes = sizeof(int64_t);
}

static int BorrowInputs(const Caller* self, PyObject** given, ArrayCall* call) {
  for (Py_ssize_t i = 0; i < self->input_count; ++i) {
    rd_value word;
    if (given[i] != NULL && Borrow(given[i], self->is_writable[i], &call->inputs[i], call))
      continue;
    if (!ToNumber(given[i], &word)) return 0;
    NumberAsArray(&word, &call->inputs[i]);
  }
  return 1;
}

static int SizeOutputs(const Caller* self, const rd_array* inputs, rd_array* outputs) {
  PyThreadState* thread = self->specializes ? PyEval_SaveThread() : NULL;
  const rd_code code = rd_program_size_outputs(HandleOf(self->program), inputs, self->input_count,
                                               outputs, self->output_count, NULL);
  if (thread != NULL) PyEval_RestoreThread(thread);
  return code == RD_OK;
}

// Whether the inputs are right, and the outputs have the dtypes and shapes that they call for.
static int OutputsFit(const Caller* self, const ArrayCall* call) {
  rd_array wanted[kMostOutputs];
  if (!SizeOutputs(self, call->inputs, wanted)) return 0;
  for (Py_ssize_t i = 0; i < self->output_count; ++i) {
    const rd_spec* spec = &wanted[i].spec;
    const rd_spec* given = &call->outputs[i].spec;
    if (given->dtype != (spec->dtype == RD_BFLOAT16 ? RD_UINT16 : spec->dtype) ||
        given->rank != spec->rank ||
        memcmp(given->shape, spec->shape, spec->rank * sizeof(rd_dim)) != 0) {
      return 0;
    }
  }
  return 1;
}

static Outcome RunOnArrays(const Caller* self, PyObject** given, ArrayCall* call) {
  if (!BorrowInputs(self, given, call) || !OutputsFit(self, call)) return kDeclined;
  return RunInterruptibly(HandleOf(self->program), call->inputs, self->input_count, call->outputs,
                          self->output_count)
             ? kDone
             : kFailed;
}

// Describes the words as arrays with no memory. Symbolic sizes are given their values.
static int DescribeWords(const Caller* self, rd_scope scope, const rd_value* words,
                         rd_array* arrays) {
  for (Py_ssize_t i = 0; i < self->input_count; ++i) {
    rd_value word = words[i];
    arrays[i].data = NULL;
    arrays[i].bytes = 0;
    if (word.kind == RD_VALUE_DIM) rd_dim_value(scope, words[i].as.integer, &word.as.integer);
    if (word.kind != RD_VALUE_TENSOR) {
      NumberAsArray(&word, &arrays[i]);
    } else if (rd_tensor_spec(scope, word.as.integer, &arrays[i].spec) == RD_OK) {
      for (int64_t axis = 0; axis < arrays[i].spec.rank; ++axis) {
        const rd_dim size = arrays[i].spec.shape[axis];
        if (size >= RD_MIN_LITERAL_DIM) continue;
        rd_dim_value(scope, size, &arrays[i].spec.shape[axis]);
        rd_release(size);
      }
    }
  }
  return rd_scope_take_error(scope, NULL) == RD_OK;
}

static Outcome ReadOutputs(rd_scope scope, PyObject* tensors, const ArrayCall* call) {
  if (tensors == NULL) return kFailed;
  const Py_ssize_t count = PyTuple_Size(tensors);
  rd_tensor handles[kMostOutputs];
  for (Py_ssize_t i = 0; i < count; ++i) handles[i] = HandleOf(PyTuple_GetItem(tensors, i));
  PyThreadState* thread = PyEval_SaveThread();
  for (Py_ssize_t i = 0; i < count; ++i) {
    rd_tensor_read(scope, handles[i], call->outputs[i].data, call->outputs[i].bytes);
  }
  PyEval_RestoreThread(thread);
  Py_DECREF(tensors);
  return CheckScope(scope) ? kDone : kFailed;
}

// The tensors stay on their devices, and only the outputs are copied.
static Outcome RunOnTensors(const Caller* self, PyObject** given, ArrayCall* call) {
  PyObject* owner = CurrentScope();
  if (owner == NULL) return kFailed;
  const rd_scope scope = HandleOf(owner);
  TensorCall tensors;
  const Outcome outcome = ToWords(self, scope, given, &tensors) &&
                                  DescribeWords(self, scope, tensors.words, call->inputs) &&
                                  OutputsFit(self, call)
                              ? ReadOutputs(scope, CallWords(self, scope, tensors.words), call)
                              : kDeclined;
  DropCopies(&tensors);
  Py_DECREF(owner);
  return outcome;
}

static PyObject* RunInto(PyObject* object, PyObject* args, PyObject* kwargs) {
  const Caller* self = (Caller*)object;
  if (PyTuple_Size(args) == 0) {
    Raise(RD_ERROR_TYPE, "run_into: the outputs are missing");
    return NULL;
  }
  PyObject* given[kMostInputs];
  ArrayCall call;
  call.held_count = 0;
  Outcome outcome = kDeclined;
  if (Arrange(self, args, 1, kwargs, given) &&
      BorrowOutputs(self, PyTuple_GetItem(args, 0), &call)) {
    int has_tensor = 0;
    for (Py_ssize_t i = 0; i < self->input_count && !has_tensor; ++i) {
      has_tensor = given[i] != NULL && !IsArray(given[i]) && IsTensor(given[i]);
    }
    outcome = (has_tensor ? RunOnTensors : RunOnArrays)(self, given, &call);
  }
  ReturnBorrowed(&call);
  if (outcome != kDeclined) return outcome == kDone ? Py_NewRef(Py_None) : NULL;
  return PyObject_CallMethod(object, "_convert_and_run", "OO", args, kwargs ? kwargs : Py_None);
}

// ---- Into new outputs ----

// Takes over the tuple of outputs, which is NULL after an exception.
static PyObject* Nest(const Caller* self, PyObject* outputs) {
  if (outputs == NULL || self->nest == (PyObject*)&PyTuple_Type) return outputs;
  PyObject* result = self->nest == Py_None
                         ? PySequence_GetItem(outputs, 0)
                         : PyObject_CallFunctionObjArgs(self->nest, outputs, NULL);
  Py_DECREF(outputs);
  return result;
}

// These two give the tuple of outputs. NULL with no exception has changed nothing.

static PyObject* CallOnArrays(const Caller* self, rd_scope scope, PyObject* args,
                              PyObject* kwargs) {
  PyObject* given[kMostInputs];
  ArrayCall call;
  call.held_count = 0;
  PyObject* outputs = NULL;
  if (self->only_reads_host && self->output_count <= kMostOutputs &&
      Arrange(self, args, 0, kwargs, given) && BorrowInputs(self, given, &call)) {
    rd_tensor tensors[kMostOutputs];
    PyThreadState* thread = PyEval_SaveThread();
    const rd_code code = rd_program_call_arrays(scope, HandleOf(self->program), call.inputs,
                                                self->input_count, tensors, self->output_count);
    PyEval_RestoreThread(thread);
    if (code == RD_OK) {
      outputs = FromTensors(tensors, self->output_count);
    } else {
      CheckScope(scope);
    }
  }
  ReturnBorrowed(&call);
  return outputs;
}

static PyObject* RunIntoNewArrays(const Caller* self, ArrayCall* call) {
  const rd_program program = HandleOf(self->program);
  if (self->output_count > kMostOutputs || !SizeOutputs(self, call->inputs, call->outputs))
    return NULL;
  PyObject* arrays = PyTuple_New(self->output_count);
  for (Py_ssize_t i = 0; arrays != NULL && i < self->output_count; ++i) {
    PyObject* array = NewArray(&call->outputs[i]);
    if (array == NULL || PyTuple_SetItem(arrays, i, array) < 0) Py_CLEAR(arrays);
  }
  if (arrays != NULL && !RunInterruptibly(program, call->inputs, self->input_count, call->outputs,
                                          self->output_count)) {
    Py_CLEAR(arrays);
  }
  return arrays;
}

static PyObject* CallForTensors(PyObject* object, PyObject* args, PyObject* kwargs) {
  PyObject* scope = CurrentScope();
  if (scope == NULL) return NULL;
  PyObject* outputs = CallOnArrays((Caller*)object, HandleOf(scope), args, kwargs);
  if (outputs == NULL && PyErr_Occurred() == NULL) {
    outputs = CallOnTensors(object, HandleOf(scope), args, kwargs);
  }
  Py_DECREF(scope);
  return outputs;
}

static PyObject* Call(PyObject* object, PyObject* args, PyObject* kwargs) {
  return Nest((Caller*)object, CallForTensors(object, args, kwargs));
}

static PyObject* Run(PyObject* object, PyObject* args, PyObject* kwargs) {
  const Caller* self = (Caller*)object;
  PyObject* given[kMostInputs];
  ArrayCall call;
  call.held_count = 0;
  PyObject* outputs = Arrange(self, args, 0, kwargs, given) && BorrowInputs(self, given, &call)
                          ? RunIntoNewArrays(self, &call)
                          : NULL;
  ReturnBorrowed(&call);
  if (outputs == NULL && PyErr_Occurred() == NULL) {
    PyObject* tensors = CallForTensors(object, args, kwargs);
    outputs = tensors == NULL ? NULL : PyObject_CallMethod(object, "_read_each", "(N)", tensors);
  }
  return Nest(self, outputs);
}

// ---- The type ----

static PyObject* New(PyTypeObject* type, PyObject* args, PyObject* Py_UNUSED(kwargs)) {
  PyObject* program = NULL;
  PyObject* inputs = NULL;
  PyObject* output_names = NULL;
  PyObject* nest = NULL;
  if (!PyArg_ParseTuple(args, "OO!O!O", &program, &PyList_Type, &inputs, &PyTuple_Type,
                        &output_names, &nest)) {
    return NULL;
  }
  Caller* self = (Caller*)PyType_GenericAlloc(type, 0);
  if (self == NULL) return NULL;
  self->program = Py_NewRef(program);
  self->output_names = Py_NewRef(output_names);
  self->nest = Py_NewRef(nest);
  self->index_of_input = PyDict_New();
  self->input_count = PyList_Size(inputs);
  self->output_count = PyTuple_Size(output_names);
  self->only_reads_host = 1;
  int64_t specializes = 0;
  rd_program_specializes(HandleOf(program), &specializes, NULL);
  self->specializes = specializes != 0;
  int ok = self->index_of_input != NULL;
  for (Py_ssize_t i = 0; ok && i < self->input_count && i < kMostInputs; ++i) {
    PyObject* name = NULL;
    PyObject* index = PyLong_FromSsize_t(i);
    ok = index != NULL &&
         PyArg_ParseTuple(PyList_GetItem(inputs, i), "Obb", &name, &self->is_writable[i],
                          &self->is_on_cpu[i]) &&
         PyDict_SetItem(self->index_of_input, name, index) == 0;
    Py_XDECREF(index);
    if (self->is_writable[i] || !self->is_on_cpu[i]) self->only_reads_host = 0;
  }
  if (!ok) Py_CLEAR(self);
  return (PyObject*)self;
}

// The fields never change, so a cycle through them also runs through an object that can be cleared.
static int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(((Caller*)self)->nest);
  return 0;
}

static void Deallocate(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  Caller* self = (Caller*)object;
  PyObject_GC_UnTrack(object);
  Py_DECREF(self->program);
  Py_DECREF(self->output_names);
  Py_DECREF(self->nest);
  Py_XDECREF(self->index_of_input);
  PyObject_GC_Del(object);
  Py_DECREF(type);
}

int AddCallerType(PyObject* module) {
  static PyMemberDef members[] = {
      {"_handle", T_OBJECT_EX, offsetof(Caller, program), READONLY, NULL},
      {NULL, 0, 0, 0, NULL},
  };
  static PyMethodDef methods[] = {
      {"run", (PyCFunction)(void (*)(void))Run, METH_VARARGS | METH_KEYWORDS,
       "run($self, /, *args, **kwargs)\n--\n\n"
       "Runs, and returns what a call does, with a new NumPy array in place of each tensor."},
      {"run_into", (PyCFunction)(void (*)(void))RunInto, METH_VARARGS | METH_KEYWORDS,
       "run_into($self, outputs, /, *args, **kwargs)\n--\n\n"
       "Runs, and writes the outputs to the caller's arrays: one, a list, or a dict by name."},
      {NULL, NULL, 0, NULL},
  };
  PyType_Slot slots[] = {
      {Py_tp_new, (void*)New},
      {Py_tp_call, (void*)Call},
      {Py_tp_traverse, (void*)Traverse},
      {Py_tp_dealloc, (void*)Deallocate},
      {Py_tp_members, members},
      {Py_tp_methods, methods},
      {0, NULL},
  };
  PyType_Spec spec = {
      .name = "rondel._native.Caller",
      .basicsize = sizeof(Caller),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
      .slots = slots,
  };
  return AddNewType(module, &spec, NULL) != NULL;
}

#include "bindings/python/native/steps.h"

#include <string.h>

#include "bindings/python/native/objects.h"

// clang-format off
#define STEP_KINDS(X) \
  X(SAME) X(EQUAL) X(TYPE) X(ADDRESS) X(ALIAS) X(DISTINCT) X(TENSOR) \
  X(ITEMS) X(ENTRIES) X(LOOKUP) X(READ) X(CALL) X(CONSTANT) X(TUPLE)
// clang-format on

#define AS_ENUMERATOR(NAME) STEP_##NAME,
typedef enum { STEP_KINDS(AS_ENUMERATOR) } StepKind;

typedef struct {
  int kind;
  Py_ssize_t source;
  PyObject* operand;  // Borrowed from the description.
  Py_ssize_t number;  // The operand, for the kinds that take an integer.
  descrgetfunc read;
} Step;

typedef struct {
  PyObject base;
  PyObject* description;
  Step* steps;
  Py_ssize_t count;
  size_t set_size;  // A power of two, over twice the number of distinct objects.
  int has_held;
} StepsObject;

// Stands for a key, slot or cell that holds nothing.
static PyObject* missing;

void StartMachine(Machine* machine, PyObject* function, PyObject* args, PyObject* kwargs) {
  machine->registers = machine->inline_registers;
  machine->tensors = machine->inline_tensors;
  machine->capacity = kInlineRegisters;
  machine->tensor_count = 0;
  machine->registers[0] = Py_NewRef(function);
  machine->registers[1] = Py_NewRef(args);
  machine->registers[2] = Py_NewRef(kwargs == NULL ? Py_None : kwargs);
  machine->count = 3;
}

static void FreeRegisters(Machine* machine) {
  if (machine->registers == machine->inline_registers) return;
  PyMem_Free((void*)machine->registers);
  PyMem_Free(machine->tensors);
}

void StopMachine(Machine* machine) {
  for (Py_ssize_t i = 0; i < machine->count; ++i) Py_DECREF(machine->registers[i]);
  FreeRegisters(machine);
}

static int Grow(Machine* machine) {
  const Py_ssize_t capacity = 4 * machine->capacity;
  PyObject** registers = (PyObject**)PyMem_Malloc(capacity * sizeof(PyObject*));
  rd_tensor* tensors = PyMem_Malloc(capacity * sizeof(rd_tensor));
  if (registers == NULL || tensors == NULL) {
    PyMem_Free((void*)registers);
    PyMem_Free(tensors);
    return PyErr_NoMemory() != NULL;
  }
  memcpy((void*)registers, (void*)machine->registers, machine->count * sizeof(PyObject*));
  memcpy(tensors, machine->tensors, machine->tensor_count * sizeof(rd_tensor));
  FreeRegisters(machine);
  machine->registers = registers;
  machine->tensors = tensors;
  machine->capacity = capacity;
  return 1;
}

int PushRegister(Machine* machine, PyObject* value) {
  if (value == NULL) return 0;
  if (machine->count == machine->capacity && !Grow(machine)) {
    Py_DECREF(value);
    return 0;
  }
  machine->registers[machine->count++] = value;
  return 1;
}

static uint64_t BitsOf(PyObject* number) {
  const double real = PyFloat_AsDouble(number);
  uint64_t bits = 0;
  memcpy(&bits, &real, sizeof bits);
  return bits;
}

// `expected` is an int, a float, a str or bytes, so no Python code runs.
static int IsEqual(PyObject* value, PyObject* expected) {
  if (value == expected) return 1;
  if (Py_TYPE(value) != Py_TYPE(expected)) return 0;
  if (PyFloat_CheckExact(value)) return BitsOf(value) == BitsOf(expected);
  return PyObject_RichCompareBool(value, expected, Py_EQ) == 1;
}

// Adds the object to an open-addressed set, and says whether it was new.
static int AddDistinct(PyObject* value, const void** set, size_t size) {
  size_t slot = (((uintptr_t)value * 0x9E3779B97F4A7C15U) >> 32U) & (size - 1);
  for (; set[slot] != NULL; slot = (slot + 1) & (size - 1)) {
    if (set[slot] == value) return 0;
  }
  set[slot] = value;
  return 1;
}

static int PushItems(Machine* machine, PyObject* sequence, Py_ssize_t count) {
  const int is_tuple = PyTuple_Check(sequence);
  if ((is_tuple ? PyTuple_Size(sequence) : PyList_Size(sequence)) != count) return 0;
  for (Py_ssize_t i = 0; i < count; ++i) {
    PyObject* item = is_tuple ? PyTuple_GetItem(sequence, i) : PyList_GetItem(sequence, i);
    if (!PushRegister(machine, Py_XNewRef(item))) return 0;
  }
  return 1;
}

static int PushEntries(Machine* machine, PyObject* dict, PyObject* keys) {
  if (PyDict_Size(dict) != PyTuple_Size(keys)) return 0;
  PyObject* key = NULL;
  PyObject* value = NULL;
  Py_ssize_t position = 0;
  for (Py_ssize_t i = 0; PyDict_Next(dict, &position, &key, &value); ++i) {
    if (!IsEqual(key, PyTuple_GetItem(keys, i)) || !PushRegister(machine, Py_NewRef(value))) {
      return 0;
    }
  }
  return 1;
}

static int PushLookup(Machine* machine, PyObject* dict, PyObject* key) {
  PyObject* found = PyDict_GetItemWithError(dict, key);
  if (found == NULL && PyErr_Occurred() != NULL) return 0;
  return PushRegister(machine, Py_NewRef(found == NULL ? missing : found));
}

static int PushRead(Machine* machine, PyObject* value, const Step* step) {
  PyObject* found = step->read(step->operand, value, NULL);
  if (found == NULL &&
      (PyErr_ExceptionMatches(PyExc_AttributeError) || PyErr_ExceptionMatches(PyExc_ValueError))) {
    PyErr_Clear();
    found = Py_NewRef(missing);
  }
  return PushRegister(machine, found);
}

static int PushTuple(Machine* machine, PyObject* sources) {
  const Py_ssize_t count = PyTuple_Size(sources);
  PyObject* tuple = PyTuple_New(count);
  for (Py_ssize_t i = 0; tuple != NULL && i < count; ++i) {
    const Py_ssize_t source = PyLong_AsSsize_t(PyTuple_GetItem(sources, i));
    PyTuple_SetItem(tuple, i, Py_NewRef(machine->registers[source]));
  }
  return PushRegister(machine, tuple);
}

// Returns 0 if the step does not hold, or has raised.
static int RunStep(const Step* step, Machine* machine, const void** set, size_t set_size) {
  PyObject* value = machine->registers[step->source];
  switch (step->kind) {
    case STEP_SAME:
      return value == step->operand;
    case STEP_EQUAL:
      return IsEqual(value, step->operand);
    case STEP_TYPE:
      return (PyObject*)Py_TYPE(value) == step->operand;
    case STEP_ADDRESS:
      return (Py_ssize_t)value == step->number;
    case STEP_ALIAS:
      return value == machine->registers[step->number];
    case STEP_DISTINCT:
      return AddDistinct(value, set, set_size);
    case STEP_TENSOR:
      if (!IsTensor(value)) return 0;
      machine->tensors[machine->tensor_count++] = HandleOf(value);
      return 1;
    case STEP_ITEMS:
      return PushItems(machine, value, step->number);
    case STEP_ENTRIES:
      return PushEntries(machine, value, step->operand);
    case STEP_LOOKUP:
      return PushLookup(machine, value, step->operand);
    case STEP_READ:
      return PushRead(machine, value, step);
    case STEP_CALL:
      return PushRegister(machine, PyObject_CallFunctionObjArgs(step->operand, value, NULL));
    case STEP_CONSTANT:
      return PushRegister(machine, Py_NewRef(step->operand));
    default:
      return PushTuple(machine, step->operand);
  }
}

Py_ssize_t RunSteps(PyObject* steps, Machine* machine) {
  StepsObject* self = (StepsObject*)steps;
  const void* inline_set[kInlineRegisters];
  const size_t set_bytes = self->set_size * sizeof(void*);
  const void** set =
      set_bytes <= sizeof inline_set ? inline_set : (const void**)PyMem_Malloc(set_bytes);
  if (set == NULL) {
    PyErr_NoMemory();
    return kStepsRaised;
  }
  memset((void*)set, 0, set_bytes);
  Py_ssize_t index = 0;
  while (index < self->count && RunStep(self->steps + index, machine, set, self->set_size)) ++index;
  if (set != inline_set) PyMem_Free((void*)set);
  if (index < self->count) return PyErr_Occurred() != NULL ? kStepsRaised : index;
  self->has_held = 1;
  return kStepsHeld;
}

static int ParseStep(PyObject* description, Step* step) {
  if (!PyArg_ParseTuple(description, "inO", &step->kind, &step->source, &step->operand)) return 0;
  if (step->kind == STEP_ADDRESS || step->kind == STEP_ALIAS || step->kind == STEP_ITEMS) {
    step->number = PyLong_AsSsize_t(step->operand);
  } else if (step->kind == STEP_READ) {
    step->read = (descrgetfunc)PyType_GetSlot(Py_TYPE(step->operand), Py_tp_descr_get);
    if (step->read == NULL) return RaiseExpected("a descriptor", step->operand);
  }
  return PyErr_Occurred() == NULL;
}

static PyObject* NewSteps(PyTypeObject* type, PyObject* args, PyObject* Py_UNUSED(kwargs)) {
  PyObject* description = NULL;
  if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &description)) return NULL;
  StepsObject* self = (StepsObject*)PyType_GenericAlloc(type, 0);
  if (self == NULL) return NULL;
  self->description = Py_NewRef(description);
  self->count = PyTuple_Size(description);
  self->steps = PyMem_Calloc(self->count, sizeof(Step));
  self->set_size = 1;
  int ok = self->steps != NULL || PyErr_NoMemory() != NULL;
  size_t distinct = 0;
  for (Py_ssize_t i = 0; ok && i < self->count; ++i) {
    ok = ParseStep(PyTuple_GetItem(description, i), self->steps + i);
    distinct += self->steps[i].kind == STEP_DISTINCT;
  }
  while (self->set_size <= 2 * distinct) self->set_size *= 2;
  if (!ok) Py_CLEAR(self);
  return (PyObject*)self;
}

// Steps never change, so a cycle through them also runs through an object that can be cleared.
static int TraverseSteps(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(((StepsObject*)self)->description);
  return 0;
}

static void DeallocateSteps(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  Py_XDECREF(((StepsObject*)self)->description);
  PyMem_Free(((StepsObject*)self)->steps);
  PyObject_GC_Del(self);
  Py_DECREF(type);
}

static PyObject* RegistersOf(const Machine* machine) {
  PyObject* list = PyList_New(machine->count);
  for (Py_ssize_t i = 0; list != NULL && i < machine->count; ++i) {
    PyList_SetItem(list, i, Py_NewRef(machine->registers[i]));
  }
  return list;
}

static PyObject* Run(PyObject* self, PyObject* call) {
  PyObject* function = NULL;
  PyObject* args = NULL;
  PyObject* kwargs = NULL;
  if (!PyArg_ParseTuple(call, "OOO", &function, &args, &kwargs)) return NULL;
  Machine machine;
  StartMachine(&machine, function, args, kwargs);
  const Py_ssize_t outcome = RunSteps(self, &machine);
  PyObject* result = NULL;
  if (outcome == kStepsHeld) {
    result = RegistersOf(&machine);
  } else if (outcome != kStepsRaised) {
    result = PyLong_FromSsize_t(((StepsObject*)self)->steps[outcome].source);
  }
  StopMachine(&machine);
  return result;
}

static PyObject* HasHeld(PyObject* self, PyObject* Py_UNUSED(nothing)) {
  return PyBool_FromLong(((StepsObject*)self)->has_held);
}

int AddStepsType(PyObject* module) {
  static PyMethodDef methods[] = {
      {"run", Run, METH_VARARGS, NULL},
      {"has_held", HasHeld, METH_NOARGS, NULL},
      {NULL, NULL, 0, NULL},
  };
  PyType_Slot slots[] = {
      {Py_tp_new, (void*)NewSteps},
      {Py_tp_traverse, (void*)TraverseSteps},
      {Py_tp_dealloc, (void*)DeallocateSteps},
      {Py_tp_methods, methods},
      {0, NULL},
  };
  PyType_Spec spec = {
      .name = "rondel._native.Steps",
      .basicsize = sizeof(StepsObject),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
      .slots = slots,
  };
#define AS_CONSTANT(NAME) PyModule_AddIntConstant(module, "STEP_" #NAME, STEP_##NAME) == 0 &&
  missing = PyObject_CallNoArgs((PyObject*)&PyBaseObject_Type);
  return STEP_KINDS(AS_CONSTANT) PyModule_AddObjectRef(module, "MISSING", missing) == 0 &&
         AddNewType(module, &spec, NULL) != NULL;
}

#include "bindings/python/native/dispatcher.h"

#include <stddef.h>
#include <structmember.h>

#include "bindings/python/native/arrays.h"
#include "bindings/python/native/ndarrays.h"
#include "bindings/python/native/objects.h"
#include "bindings/python/native/steps.h"

typedef struct {
  PyObject base;
  PyObject* function;
  PyObject* jit;
  PyObject* shortcuts;
} Dispatcher;

// The first fields of a shortcut.
enum { kGuard, kReplay, kResult };

static struct {
  PyObject* peek_scope;
  PyObject* current_scope;
  PyObject* convert_array;
} configured;

void ConfigureDispatcher(PyObject* peek_scope, PyObject* current_scope, PyObject* convert_array) {
  configured.peek_scope = Py_NewRef(peek_scope);
  configured.current_scope = Py_NewRef(current_scope);
  configured.convert_array = Py_NewRef(convert_array);
}

PyObject* CurrentScope(void) {
  PyObject* entry = PyObject_CallNoArgs(configured.peek_scope);
  if (entry == NULL) return NULL;
  const int is_ours = entry != Py_None && PyLong_AsUnsignedLong(PyTuple_GetItem(entry, 0)) ==
                                              PyThread_get_thread_ident();
  PyObject* scope = is_ours ? Py_NewRef(PyTuple_GetItem(entry, 1))
                            : PyObject_CallNoArgs(configured.current_scope);
  Py_DECREF(entry);
  return scope;
}

PyObject* CopyArray(rd_scope scope, PyObject* array) {
  return CopyBuffer(scope, array, configured.convert_array);
}

// A copy of the tuple with a tensor in place of each array. One array gives one tensor.
static PyObject* WithTensors(rd_scope scope, PyObject* values) {
  const Py_ssize_t count = PyTuple_Size(values);
  PyObject* converted = PyTuple_New(count);
  for (Py_ssize_t i = 0; converted != NULL && i < count; ++i) {
    PyObject* value = PyTuple_GetItem(values, i);
    Py_ssize_t first = 0;
    while (IsArray(value) && PyTuple_GetItem(values, first) != value) ++first;
    if (!IsArray(value)) {
      Py_INCREF(value);
    } else if (first < i) {
      value = Py_NewRef(PyTuple_GetItem(converted, first));
    } else {
      value = CopyArray(scope, value);
      if (value != NULL && !IsArray(value) &&
          rd_tensor_make_read_only(scope, HandleOf(value)) != RD_OK && !CheckScope(scope)) {
        Py_CLEAR(value);
      }
    }
    if (value == NULL || PyTuple_SetItem(converted, i, value) < 0) Py_CLEAR(converted);
  }
  return converted;
}

// Replaces both of the caller's references.
static int ConvertWithKeywords(rd_scope scope, PyObject** args, PyObject** kwargs) {
  const Py_ssize_t positional = PyTuple_Size(*args);
  PyObject* values = PyTuple_New(positional + PyDict_Size(*kwargs));
  if (values == NULL) return 0;
  Py_ssize_t i = 0;
  for (; i < positional; ++i) PyTuple_SetItem(values, i, Py_NewRef(PyTuple_GetItem(*args, i)));
  PyObject* key = NULL;
  PyObject* value = NULL;
  for (Py_ssize_t position = 0; PyDict_Next(*kwargs, &position, &key, &value); ++i) {
    PyTuple_SetItem(values, i, Py_NewRef(value));
  }
  PyObject* converted = WithTensors(scope, values);
  Py_DECREF(values);
  PyObject* keywords = converted == NULL ? NULL : PyDict_New();
  i = positional;
  for (Py_ssize_t position = 0;
       keywords != NULL && PyDict_Next(*kwargs, &position, &key, &value);) {
    if (PyDict_SetItem(keywords, key, PyTuple_GetItem(converted, i++)) < 0) Py_CLEAR(keywords);
  }
  Py_DECREF(*args);
  Py_DECREF(*kwargs);
  *args = keywords == NULL ? NULL : PyTuple_GetSlice(converted, 0, positional);
  *kwargs = keywords;
  Py_XDECREF(converted);
  return *args != NULL;
}

// Replaces the caller's references with ones that hold tensors in place of arrays.
static int ConvertArrays(rd_scope scope, PyObject** args, PyObject** kwargs) {
  if (*kwargs != NULL) return ConvertWithKeywords(scope, args, kwargs);
  PyObject* converted = WithTensors(scope, *args);
  Py_DECREF(*args);
  *args = converted;
  return converted != NULL;
}

// Repeats the call on the tensors that its guard listed. NULL with no exception is a refusal.
static PyObject* Replay(rd_scope scope, rd_jit jit, PyObject* shortcut, Machine* machine) {
  const rd_replay replay = HandleOf(PyTuple_GetItem(shortcut, kReplay));
  int64_t replayed = 0;
  PyThreadState* thread = PyEval_SaveThread();
  const rd_code code =
      rd_jit_replay(scope, jit, replay, machine->tensors, machine->tensor_count, &replayed);
  PyEval_RestoreThread(thread);
  if ((code != RD_OK && !CheckScope(scope)) || !replayed) return NULL;
  if (!PushRegister(machine, FromResults(scope))) return NULL;
  const Py_ssize_t outcome = RunSteps(PyTuple_GetItem(shortcut, kResult), machine);
  if (outcome >= 0) Raise(RD_ERROR_INTERNAL, "a replay gave other results than its first call");
  return outcome == kStepsHeld ? Py_NewRef(machine->registers[machine->count - 1]) : NULL;
}

// Moves the shortcut to the front, unless another thread has moved it.
static void Promote(PyObject* shortcuts, Py_ssize_t index, PyObject* shortcut) {
  if (index >= PyList_Size(shortcuts) || PyList_GetItem(shortcuts, index) != shortcut) return;
  for (; index > 0; --index) {
    PyList_SetItem(shortcuts, index, Py_NewRef(PyList_GetItem(shortcuts, index - 1)));
  }
  PyList_SetItem(shortcuts, 0, Py_NewRef(shortcut));
}

static PyObject* Dispatch(Dispatcher* self, rd_scope scope, PyObject* args, PyObject* kwargs) {
  for (Py_ssize_t i = 0; i < PyList_Size(self->shortcuts); ++i) {
    PyObject* shortcut = Py_NewRef(PyList_GetItem(self->shortcuts, i));
    Machine machine;
    StartMachine(&machine, self->function, args, kwargs);
    PyObject* result = RunSteps(PyTuple_GetItem(shortcut, kGuard), &machine) == kStepsHeld
                           ? Replay(scope, HandleOf(self->jit), shortcut, &machine)
                           : NULL;
    StopMachine(&machine);
    if (result != NULL && i > 0) Promote(self->shortcuts, i, shortcut);
    Py_DECREF(shortcut);
    if (result != NULL || PyErr_Occurred() != NULL) return result;
  }
  return PyObject_CallMethod((PyObject*)self, "_run_body", "OO", args,
                             kwargs == NULL ? Py_None : kwargs);
}

static PyObject* Call(PyObject* self, PyObject* args, PyObject* kwargs) {
  PyObject* scope = CurrentScope();
  if (scope == NULL) return NULL;
  Py_INCREF(args);
  kwargs = kwargs == NULL || PyDict_Size(kwargs) == 0 ? NULL : Py_NewRef(kwargs);
  PyObject* result = ConvertArrays(HandleOf(scope), &args, &kwargs)
                         ? Dispatch((Dispatcher*)self, HandleOf(scope), args, kwargs)
                         : NULL;
  Py_XDECREF(args);
  Py_XDECREF(kwargs);
  Py_DECREF(scope);
  return result;
}

static PyObject* Make(PyTypeObject* type, PyObject* function, PyObject* jit, PyObject* shortcuts) {
  Dispatcher* self = (Dispatcher*)PyType_GenericAlloc(type, 0);
  if (self == NULL) return NULL;
  self->function = Py_NewRef(function);
  self->jit = Py_NewRef(jit);
  self->shortcuts = Py_NewRef(shortcuts);
  return (PyObject*)self;
}

static PyObject* New(PyTypeObject* type, PyObject* args, PyObject* Py_UNUSED(kwargs)) {
  PyObject* function = NULL;
  PyObject* jit = NULL;
  PyObject* shortcuts = NULL;
  if (!PyArg_ParseTuple(args, "OOO!", &function, &jit, &PyList_Type, &shortcuts)) return NULL;
  return Make(type, function, jit, shortcuts);
}

// A bound method shares all but the function with the unbound one.
static PyObject* Bind(PyObject* object, PyObject* instance, PyObject* owner) {
  const Dispatcher* self = (Dispatcher*)object;
  const descrgetfunc bind = (descrgetfunc)PyType_GetSlot(Py_TYPE(self->function), Py_tp_descr_get);
  if (instance == NULL || instance == Py_None || bind == NULL) return Py_NewRef(object);
  PyObject* function = bind(self->function, instance, owner);
  if (function == NULL) return NULL;
  PyObject* bound = Make(Py_TYPE(object), function, self->jit, self->shortcuts);
  Py_DECREF(function);
  PyObject* dict = bound == NULL ? NULL : PyObject_GenericGetDict(object, NULL);
  if (dict == NULL || PyObject_GenericSetDict(bound, dict, NULL) < 0) Py_CLEAR(bound);
  Py_XDECREF(dict);
  return bound;
}

// The fields never change, so a cycle through them also runs through an object that can be cleared.
static int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(((Dispatcher*)self)->function);
  Py_VISIT(((Dispatcher*)self)->shortcuts);
  return 0;
}

static void Deallocate(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  Dispatcher* self = (Dispatcher*)object;
  PyObject_GC_UnTrack(object);
  Py_DECREF(self->function);
  Py_DECREF(self->jit);
  Py_DECREF(self->shortcuts);
  PyObject_GC_Del(object);
  Py_DECREF(type);
}

int AddDispatcherType(PyObject* module) {
  static PyMemberDef members[] = {
      {"__wrapped__", T_OBJECT_EX, offsetof(Dispatcher, function), READONLY, NULL},
      {"_handle", T_OBJECT_EX, offsetof(Dispatcher, jit), READONLY, NULL},
      {NULL, 0, 0, 0, NULL},
  };
  PyType_Slot slots[] = {
      {Py_tp_new, (void*)New},
      {Py_tp_call, (void*)Call},
      {Py_tp_descr_get, (void*)Bind},
      {Py_tp_traverse, (void*)Traverse},
      {Py_tp_dealloc, (void*)Deallocate},
      {Py_tp_members, members},
      {0, NULL},
  };
  PyType_Spec spec = {
      .name = "rondel._native.Dispatcher",
      .basicsize = sizeof(Dispatcher),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
      .slots = slots,
  };
  return AddNewType(module, &spec, NULL) != NULL;
}

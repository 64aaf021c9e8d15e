#include "bindings/python/native/objects.h"

#include <stdarg.h>
#include <string.h>

typedef struct {
  PyObject base;
  rd_handle handle;
} HandleObject;

static PyTypeObject* handle_type;
static PyTypeObject* tensor_handle_type;
static PyTypeObject* dim_handle_type;
static PyTypeObject* tensor_class;
static PyTypeObject* dim_class;
static PyObject* error_classes;

// Runs no Python code, so it is safe however late in the interpreter's exit an object dies.
static void DeallocateHandle(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  rd_release(HandleOf(self));
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

PyTypeObject* AddNewType(PyObject* module, PyType_Spec* spec, PyTypeObject* base) {
  PyTypeObject* type = (PyTypeObject*)PyType_FromSpecWithBases(spec, (PyObject*)base);
  return type != NULL && PyModule_AddType(module, type) == 0 ? type : NULL;
}

static PyTypeObject* AddType(PyObject* module, const char* name, PyTypeObject* base) {
  PyType_Slot slots[] = {{Py_tp_dealloc, (void*)DeallocateHandle}, {0, NULL}};
  PyType_Spec spec = {
      .name = name,
      .basicsize = sizeof(HandleObject),
      .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
      .slots = slots,
  };
  return AddNewType(module, &spec, base);
}

int AddHandleTypes(PyObject* module) {
  handle_type = AddType(module, "rondel._native.Handle", &PyBaseObject_Type);
  if (handle_type == NULL) return 0;
  tensor_handle_type = AddType(module, "rondel._native.TensorHandle", handle_type);
  if (tensor_handle_type == NULL) return 0;
  dim_handle_type = AddType(module, "rondel._native.DimHandle", handle_type);
  return dim_handle_type != NULL;
}

void SetClasses(PyObject* tensor, PyObject* dim, PyObject* errors) {
  tensor_class = (PyTypeObject*)Py_NewRef(tensor);
  dim_class = (PyTypeObject*)Py_NewRef(dim);
  error_classes = Py_NewRef(errors);
}

int Raise(rd_code code, const char* format, ...) {
  PyObject* error_class = PyTuple_GetItem(error_classes, code);
  if (error_class == NULL) return 0;
  va_list arguments;
  va_start(arguments, format);
  PyErr_FormatV(error_class, format, arguments);
  va_end(arguments);
  return 0;
}

int RaiseExpected(const char* expected, PyObject* given) {
  PyObject* name = PyType_GetName(Py_TYPE(given));
  if (name == NULL) return 0;
  Raise(RD_ERROR_TYPE, "expected %s, got %U", expected, name);
  Py_DECREF(name);
  return 0;
}

// A signal's handler may have raised during the call, and its exception stands.
int CheckError(const rd_error* error) {
  if (PyErr_Occurred() != NULL) return 0;
  return error->code == RD_OK || Raise((rd_code)error->code, "%s", error->message);
}

int CheckScope(rd_scope scope) {
  rd_error error;
  error.code = rd_scope_take_error(scope, &error);
  return CheckError(&error);
}

int IsTensor(PyObject* object) {
  return Py_IS_TYPE(object, tensor_class) || PyObject_TypeCheck(object, tensor_handle_type);
}

int IsDim(PyObject* object) { return PyObject_TypeCheck(object, dim_handle_type); }

rd_handle HandleOf(PyObject* object) { return ((HandleObject*)object)->handle; }

int ToInt64(PyObject* object, int64_t* number) {
  if (!PyIndex_Check(object)) return RaiseExpected("an integer", object);
  int overflow = 0;
  *number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow != 0) return Raise(RD_ERROR_VALUE, "an integer does not fit in int64");
  return *number != -1 || PyErr_Occurred() == NULL;
}

int ToString(PyObject* object, const char** text) {
  *text = NULL;
  if (object == Py_None) return 1;
  Py_ssize_t size = 0;
  if (PyUnicode_Check(object)) {
    *text = PyUnicode_AsUTF8AndSize(object, &size);
  } else if (PyBytes_Check(object)) {
    *text = PyBytes_AsString(object);
    size = PyBytes_Size(object);
  } else {
    return RaiseExpected("a string", object);
  }
  if (*text == NULL) {
    PyErr_Clear();
    return Raise(RD_ERROR_VALUE, "%A cannot be encoded as UTF-8", object);
  }
  return strlen(*text) == (size_t)size || Raise(RD_ERROR_VALUE, "%.80R holds a null byte", object);
}

int ToDim(PyObject* object, rd_dim* dim) {
  if (IsDim(object)) return ToHandle(object, dim);
  if (!ToInt64(object, dim)) return 0;
  return *dim >= RD_MIN_LITERAL_DIM ||
         Raise(RD_ERROR_VALUE, "%lld is too small for a dim", (long long)*dim);
}

int ToHandle(PyObject* object, rd_handle* handle) {
  if (!PyObject_TypeCheck(object, handle_type)) return RaiseExpected("a Rondel object", object);
  *handle = HandleOf(object);
  return 1;
}

int ToHandles(PyObject* list, rd_handle** handles, int64_t* count) {
  *count = PyList_Size(list);
  if (*count < 0) return 0;
  *handles = PyMem_Calloc(*count, sizeof(rd_handle));
  if (*handles == NULL) return PyErr_NoMemory() != NULL;
  for (int64_t i = 0; i < *count; ++i) {
    if (!ToHandle(PyList_GetItem(list, i), *handles + i)) return 0;
  }
  return 1;
}

static PyObject* Own(PyTypeObject* type, rd_handle handle) {
  if (handle == 0) return Py_NewRef(Py_None);
  PyObject* object = PyType_GenericAlloc(type, 0);
  if (object == NULL) {
    rd_release(handle);
    return NULL;
  }
  ((HandleObject*)object)->handle = handle;
  return object;
}

PyObject* FromHandle(rd_handle handle) { return Own(handle_type, handle); }

PyObject* FromTensor(rd_tensor tensor) { return Own(tensor_class, tensor); }

PyObject* FromDim(rd_dim dim) {
  return dim >= RD_MIN_LITERAL_DIM ? PyLong_FromLongLong(dim) : Own(dim_class, dim);
}

// Takes over the handle, even if there is no tuple to store it in. A failure drops the tuple.
static void StoreTensor(PyObject** tuple, int64_t index, rd_tensor tensor) {
  if (*tuple == NULL) {
    rd_release(tensor);
    return;
  }
  PyObject* object = FromTensor(tensor);
  if (object == NULL || PyTuple_SetItem(*tuple, index, object) < 0) Py_CLEAR(*tuple);
}

PyObject* FromTensors(const rd_tensor* handles, int64_t count) {
  PyObject* tensors = PyTuple_New(count);
  for (int64_t i = 0; i < count; ++i) StoreTensor(&tensors, i, handles[i]);
  return tensors;
}

PyObject* FromResults(rd_scope scope) {
  // In Python 3.11 an allocation may run a finalizer, whose ops would replace the results.
  const int was_collecting = PyGC_Disable();
  const int64_t count = rd_result_count(scope);
  PyObject* tensors = PyTuple_New(count);
  for (int64_t i = 0; i < count; ++i) StoreTensor(&tensors, i, rd_result(scope, i));
  if (was_collecting) PyGC_Enable();
  return tensors;
}

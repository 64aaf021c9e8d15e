#include "bindings/python/native/ndarrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/ndarrayobject.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/python/native/dispatcher.h"
#include "bindings/python/native/objects.h"

// NumPy's own allocator is quicker for arrays below this size.
enum { kLeastRecycledBytes = 1 << 15 };

// By rd_dtype. NumPy has no bfloat16.
static const int kTypeNumbers[] = {
    [RD_BOOL] = NPY_BOOL,       [RD_INT8] = NPY_INT8,       [RD_INT16] = NPY_INT16,
    [RD_INT32] = NPY_INT32,     [RD_INT64] = NPY_INT64,     [RD_UINT8] = NPY_UINT8,
    [RD_UINT16] = NPY_UINT16,   [RD_UINT32] = NPY_UINT32,   [RD_UINT64] = NPY_UINT64,
    [RD_FLOAT16] = NPY_FLOAT16, [RD_BFLOAT16] = NPY_NOTYPE, [RD_FLOAT32] = NPY_FLOAT32,
    [RD_FLOAT64] = NPY_FLOAT64,
};

// An array that gets its memory through these still owns it, as any other does.

static void* Allocate(void* Py_UNUSED(context), size_t bytes) {
  return rd_output_allocate((int64_t)bytes);
}

static void* AllocateZeros(void* Py_UNUSED(context), size_t count, size_t size) {
  return calloc(count, size);
}

static void* Reallocate(void* Py_UNUSED(context), void* memory, size_t bytes) {
  return realloc(memory, bytes);
}

static void Free(void* Py_UNUSED(context), void* memory, size_t Py_UNUSED(bytes)) {
  rd_output_free(memory);
}

static PyObject* recycling_handler;

int ImportNumpy(void) {
  static PyDataMem_Handler handler = {
      "rondel", 1, {NULL, Allocate, AllocateZeros, Reallocate, Free}};
  if (PyArray_ImportNumPyAPI() < 0) return 0;
  recycling_handler = PyCapsule_New(&handler, "mem_handler", NULL);
  return recycling_handler != NULL;
}

int IsArray(PyObject* object) { return PyArray_CheckExact(object); }

int DescribeDense(PyObject* object, int must_be_writable, rd_array* array) {
  if (!IsArray(object)) return 0;
  PyArrayObject* given = (PyArrayObject*)object;
  if (!(must_be_writable ? PyArray_ISCARRAY(given) : PyArray_ISCARRAY_RO(given)) ||
      PyArray_NDIM(given) > RD_MAX_RANK) {
    return 0;
  }
  int64_t dtype = RD_FLOAT64;
  while (dtype >= 0 && kTypeNumbers[dtype] != PyArray_TYPE(given)) --dtype;
  if (dtype < 0) return 0;
  array->spec.dtype = dtype;
  array->spec.device = 0;
  array->spec.rank = PyArray_NDIM(given);
  array->data = PyArray_DATA(given);
  array->bytes = PyArray_ITEMSIZE(given);
  for (int axis = 0; axis < PyArray_NDIM(given); ++axis) {
    array->spec.shape[axis] = PyArray_DIM(given, axis);
    array->bytes *= PyArray_DIM(given, axis);
  }
  return 1;
}

static PyObject* Empty(const rd_spec* spec) {
  return PyArray_SimpleNew((int)spec->rank, spec->shape, kTypeNumbers[spec->dtype]);
}

static PyObject* EmptyAndRecycled(const rd_spec* spec) {
  PyObject* usual = PyDataMem_SetHandler(recycling_handler);
  if (usual == NULL) return NULL;
  PyObject* made = Empty(spec);
  PyErr_Clear();
  PyObject* ours = PyDataMem_SetHandler(usual);
  if (ours == NULL) Py_CLEAR(made);
  Py_XDECREF(ours);
  Py_DECREF(usual);
  return made;
}

PyObject* NewArray(rd_array* array) {
  if (kTypeNumbers[array->spec.dtype] == NPY_NOTYPE) return NULL;
  PyObject* made = (array->bytes < kLeastRecycledBytes ? Empty : EmptyAndRecycled)(&array->spec);
  if (made == NULL) {
    PyErr_Clear();
    return NULL;
  }
  array->data = PyArray_DATA((PyArrayObject*)made);
  return made;
}

static PyObject* ReadInScope(rd_scope scope, rd_tensor tensor) {
  // Small elements arrive with their spec, in one call, which is shorter than letting the GIL go.
  char elements[4096];
  rd_array array;
  array.data = elements;
  array.bytes = sizeof(elements);
  if (rd_tensor_read_if_ready(scope, tensor, &array) != RD_OK) {
    return CheckScope(scope) ? Py_NewRef(Py_None) : NULL;
  }
  PyObject* made = array.spec.rank == RD_RANK_ABSENT ? NULL : NewArray(&array);
  if (made == NULL) return Py_NewRef(Py_None);
  if (array.bytes <= (int64_t)sizeof(elements)) {
    memcpy(array.data, elements, array.bytes);
    return made;
  }
  PyThreadState* thread = PyEval_SaveThread();
  const rd_code code = rd_tensor_read(scope, tensor, array.data, array.bytes);
  PyEval_RestoreThread(thread);
  if (code != RD_OK && !CheckScope(scope)) Py_CLEAR(made);
  return made;
}

PyObject* ReadIfReady(PyObject* tensor) {
  PyObject* scope = CurrentScope();
  if (scope == NULL) return NULL;
  PyObject* array = ReadInScope(HandleOf(scope), HandleOf(tensor));
  Py_DECREF(scope);
  return array;
}

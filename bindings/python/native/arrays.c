#include "bindings/python/native/arrays.h"

#include "bindings/python/native/ndarrays.h"
#include "bindings/python/native/objects.h"

int ToSpec(PyObject* object, rd_spec* spec) {
  PyObject* shape = NULL;
  if (!PyArg_ParseTuple(object, "O&O&O!", ToInt64, &spec->dtype, ToInt64, &spec->device,
                        &PyTuple_Type, &shape)) {
    return 0;
  }
  const Py_ssize_t rank = PyTuple_Size(shape);
  if (rank > RD_MAX_RANK) {
    return Raise(RD_ERROR_VALUE, "rank %zd is over the limit of %d", rank, RD_MAX_RANK);
  }
  spec->rank = rank;
  for (Py_ssize_t axis = 0; axis < rank; ++axis) {
    if (!ToDim(PyTuple_GetItem(shape, axis), &spec->shape[axis])) return 0;
  }
  return 1;
}

// Stores a new reference in a new tuple. If there is none to store, drops the tuple.
static void Fill(PyObject** tuple, Py_ssize_t index, PyObject* item) {
  if (item == NULL || PyTuple_SetItem(*tuple, index, item) < 0) Py_CLEAR(*tuple);
}

PyObject* FromSpec(const rd_spec* spec) {
  PyObject* shape = spec->rank == RD_RANK_ABSENT ? Py_NewRef(Py_None) : PyTuple_New(spec->rank);
  for (int64_t axis = 0; shape != NULL && axis < spec->rank; ++axis) {
    Fill(&shape, axis, FromDim(spec->shape[axis]));
  }
  return Py_BuildValue("LLN", (long long)spec->dtype, (long long)spec->device, shape);
}

PyObject* FromArraySpecs(const rd_array* arrays, int64_t count) {
  PyObject* specs = PyTuple_New(count);
  for (int64_t i = 0; specs != NULL && i < count; ++i) Fill(&specs, i, FromSpec(&arrays[i].spec));
  return specs;
}

int ToInt64s(PyObject* list, int64_t** numbers, int64_t* count) {
  *count = PyList_Size(list);
  if (*count < 0) return 0;
  *numbers = PyMem_Calloc(*count, sizeof(int64_t));
  if (*numbers == NULL) return PyErr_NoMemory() != NULL;
  for (int64_t i = 0; i < *count; ++i) {
    if (!ToInt64(PyList_GetItem(list, i), *numbers + i)) return 0;
  }
  return 1;
}

int BorrowArray(PyObject* object, int flags, rd_array* array, Py_buffer* view) {
  PyObject* memory = NULL;
  PyObject* spec = NULL;
  array->spec.rank = object == Py_None ? RD_RANK_ABSENT : RD_RANK_NUMBER;
  if (object == Py_None) return 1;
  if (!PyArg_ParseTuple(object, "OO", &spec, &memory)) return 0;
  if (!(PyTuple_Check(spec) ? ToSpec(spec, &array->spec) : ToInt64(spec, &array->spec.dtype))) {
    return 0;
  }
  if (memory != Py_None && PyObject_GetBuffer(memory, view, flags) < 0) return 0;
  array->data = view->buf;
  array->bytes = view->len;
  return 1;
}

PyObject* CopyBuffer(rd_scope scope, PyObject* object, PyObject* fallback) {
  enum { kMostBytesWithGil = 1 << 16 };
  rd_array array;
  if (!DescribeDense(object, 0, &array) || array.bytes > kMostBytesWithGil) {
    return PyObject_CallFunctionObjArgs(fallback, object, NULL);
  }
  const rd_tensor tensor = rd_tensor_from_array(scope, &array);
  return tensor != 0 || CheckScope(scope) ? FromTensor(tensor) : NULL;
}

int BorrowArrays(PyObject* list, int flags, Arrays* borrowed) {
  const Py_ssize_t count = PyList_Size(list);
  if (count < 0) return 0;
  borrowed->arrays = PyMem_Calloc(count, sizeof(rd_array));
  borrowed->views = PyMem_Calloc(count, sizeof(Py_buffer));
  if (borrowed->arrays == NULL || borrowed->views == NULL) return PyErr_NoMemory() != NULL;
  borrowed->count = count;
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!BorrowArray(PyList_GetItem(list, i), flags, borrowed->arrays + i, borrowed->views + i)) {
      return 0;
    }
  }
  return 1;
}

void ReturnArrays(Arrays* borrowed) {
  for (int64_t i = 0; i < borrowed->count; ++i) PyBuffer_Release(borrowed->views + i);
  PyMem_Free(borrowed->arrays);
  PyMem_Free(borrowed->views);
}

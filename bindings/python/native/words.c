#include "bindings/python/native/words.h"

#include <string.h>

#include "bindings/python/native/objects.h"

// An index is a list that may hold an array of the highest rank.
enum { kMaxDepth = RD_MAX_RANK + 1, kMaxWords = 1 << 24 };

static PyObject* convert_argument;

void SetArgumentConverter(PyObject* convert) { convert_argument = Py_NewRef(convert); }

static void FreeData(Words* words) {
  if (words->data != words->inline_data) PyMem_Free(words->data);
}

static int Grow(Words* words) {
  if (words->capacity >= kMaxWords) {
    return Raise(RD_ERROR_VALUE, "an op's lists hold more than %d items; pass an array instead",
                 kMaxWords);
  }
  rd_value* data = PyMem_Malloc(2 * words->capacity * sizeof(rd_value));
  if (data == NULL) return PyErr_NoMemory() != NULL;
  memcpy(data, words->data, words->count * sizeof(rd_value));
  FreeData(words);
  words->data = data;
  words->capacity *= 2;
  return 1;
}

static int Push(Words* words, rd_value_kind kind, int64_t integer) {
  if (words->count == words->capacity && !Grow(words)) return 0;
  words->data[words->count++] = (rd_value){.kind = kind, .as.integer = integer};
  return 1;
}

static int PackFloat(PyObject* object, Words* words) {
  if (!Push(words, RD_VALUE_FLOAT, 0)) return 0;
  words->data[words->count - 1].as.real = PyFloat_AsDouble(object);
  return 1;
}

static int PackInteger(PyObject* object, Words* words) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return Push(words, RD_VALUE_INT, number);
  const uint64_t bits = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == NULL) return Push(words, RD_VALUE_UINT, (int64_t)bits);
  PyErr_Clear();
  return Raise(RD_ERROR_VALUE, "an integer argument does not fit in 64 bits");
}

static int Pack(PyObject* object, int depth, Words* words);

// Packs a new reference, or passes on the failure to get one.
static int PackAndDrop(PyObject* object, int depth, Words* words) {
  if (object == NULL) return 0;
  const int ok = Pack(object, depth, words);
  Py_DECREF(object);
  return ok;
}

static int PackSequence(PyObject* sequence, int depth, Words* words) {
  const Py_ssize_t count = PySequence_Size(sequence);
  if (count < 0 || !Push(words, RD_VALUE_LIST, count)) return 0;
  for (Py_ssize_t i = 0; i < count; ++i) {
    if (!PackAndDrop(PySequence_GetItem(sequence, i), depth + 1, words)) return 0;
  }
  return 1;
}

static int PackSlice(PyObject* slice, int depth, Words* words) {
  return Push(words, RD_VALUE_SLICE, 0) &&
         PackAndDrop(PyObject_GetAttrString(slice, "start"), depth + 1, words) &&
         PackAndDrop(PyObject_GetAttrString(slice, "stop"), depth + 1, words) &&
         PackAndDrop(PyObject_GetAttrString(slice, "step"), depth + 1, words);
}

static int PackConverted(PyObject* object, int depth, Words* words) {
  if (words->converted == NULL) words->converted = PyList_New(0);
  if (words->converted == NULL) return 0;
  PyObject* converted = PyObject_CallFunctionObjArgs(convert_argument, object, NULL);
  if (converted != NULL && PyList_Append(words->converted, converted) < 0) Py_CLEAR(converted);
  return PackAndDrop(converted, depth, words);
}

static int Pack(PyObject* object, int depth, Words* words) {
  if (depth > kMaxDepth) {
    return Raise(RD_ERROR_VALUE, "an argument holds itself, or nests more than %d deep", kMaxDepth);
  }
  if (object == Py_None) return Push(words, RD_VALUE_NONE, 0);
  if (PyBool_Check(object)) return Push(words, RD_VALUE_BOOL, object == Py_True);
  if (IsTensor(object)) return Push(words, RD_VALUE_TENSOR, HandleOf(object));
  if (PyLong_Check(object)) return PackInteger(object, words);
  if (PyFloat_Check(object)) return PackFloat(object, words);
  if (PyTuple_Check(object) || PyList_Check(object)) return PackSequence(object, depth, words);
  if (PySlice_Check(object)) return PackSlice(object, depth, words);
  if (IsDim(object)) return Push(words, RD_VALUE_DIM, HandleOf(object));
  if (object == Py_Ellipsis) return Push(words, RD_VALUE_ELLIPSIS, 0);
  return PackConverted(object, depth, words);
}

int PackWords(PyObject* arguments, Words* words) {
  words->data = words->inline_data;
  words->count = 0;
  words->capacity = kInlineWords;
  words->converted = NULL;
  const Py_ssize_t count = PyTuple_Size(arguments);
  int ok = count >= 0;
  for (Py_ssize_t i = 0; ok && i < count; ++i) ok = Pack(PyTuple_GetItem(arguments, i), 0, words);
  if (!ok) FreeWords(words);
  return ok;
}

void FreeWords(Words* words) {
  FreeData(words);
  Py_XDECREF(words->converted);
}

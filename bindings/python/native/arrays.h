// Specs and host arrays as Python objects. A spec is a tuple (dtype, device, shape), and an array a
// tuple (spec, memory), whose memory is None or has the buffer protocol. Among inputs, None is one
// left out and (dtype, memory) a number. These need the GIL, and
// raise an exception when they return 0 or NULL.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

int ToSpec(PyObject* object, rd_spec* spec);
// Takes over the handles of the spec's dims.
PyObject* FromSpec(const rd_spec* spec);
PyObject* FromArraySpecs(const rd_array* arrays, int64_t count);

// Reads a list of integers. The caller passes `*numbers` to PyMem_Free, even after a failure.
int ToInt64s(PyObject* list, int64_t** numbers, int64_t* count);

// Borrows contiguous memory with the PyBUF flags. The caller zeroes `view` and later releases it.
int BorrowArray(PyObject* object, int flags, rd_array* array, Py_buffer* view);

// Copies a small, dense ndarray of plain numbers into a new tensor. Any other object goes to
// `fallback`.
PyObject* CopyBuffer(rd_scope scope, PyObject* object, PyObject* fallback);

typedef struct {
  rd_array* arrays;
  Py_buffer* views;
  int64_t count;
} Arrays;

// The same for a list. The caller zeroes `borrowed` and later returns it, even after a failure.
int BorrowArrays(PyObject* list, int flags, Arrays* borrowed);
void ReturnArrays(Arrays* borrowed);

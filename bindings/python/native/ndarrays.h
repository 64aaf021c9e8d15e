// NumPy's arrays, through its C API. All of these need the GIL.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

// Raises an exception when it returns 0.
int ImportNumpy(void);

// Whether it is an ndarray, and not of a subclass.
int IsArray(PyObject* object);

// Describes a row-major, aligned ndarray of plain numbers, whose memory lasts as long as it does.
// Returns 0, and raises nothing, for any other object.
int DescribeDense(PyObject* object, int must_be_writable, rd_array* array);

// Makes an ndarray for the spec and the `bytes`, and sets `data` to its memory. Returns NULL, and
// raises nothing, if NumPy has no such dtype or there is no memory.
PyObject* NewArray(rd_array* array);

// A copy of a tensor that is already computed, or None if reading it takes more than a copy.
PyObject* ReadIfReady(PyObject* tensor);

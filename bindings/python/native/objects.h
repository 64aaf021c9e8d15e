// Handles, dims, numbers and errors as Python objects. All of these need the GIL. A To... function
// that returns 0, and a From... function that returns NULL, has raised an exception.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

// Makes a type and adds it to the module. `base` may be NULL.
PyTypeObject* AddNewType(PyObject* module, PyType_Spec* spec, PyTypeObject* base);

// Adds Handle, whose objects each release one handle when they die, and its subtypes TensorHandle
// and DimHandle.
int AddHandleTypes(PyObject* module);

// The classes that new tensors and dims get, and a tuple of the exception class for each rd_code.
void SetClasses(PyObject* tensor, PyObject* dim, PyObject* errors);

// Raises the code's exception, formatted as by PyErr_Format, and returns 0.
int Raise(rd_code code, const char* format, ...);
// Raises a type error that says what was expected and what came, and returns 0.
int RaiseExpected(const char* expected, PyObject* given);
// These raise the error, if there is one, and then return 0.
int CheckError(const rd_error* error);
int CheckScope(rd_scope scope);

int IsTensor(PyObject* object);
int IsDim(PyObject* object);
// The handle of an object that is known to have one.
rd_handle HandleOf(PyObject* object);

int ToInt64(PyObject* object, int64_t* number);
// Borrows the text of a str or bytes. None gives NULL.
int ToString(PyObject* object, const char** text);
int ToDim(PyObject* object, rd_dim* dim);
int ToHandle(PyObject* object, rd_handle* handle);
// Reads a list of tensors. The caller passes `*handles` to PyMem_Free, even after a failure.
int ToHandles(PyObject* list, rd_handle** handles, int64_t* count);

// These take over the handle. Zero gives None, and a literal dim an int.
PyObject* FromHandle(rd_handle handle);
PyObject* FromTensor(rd_tensor tensor);
PyObject* FromDim(rd_dim dim);
PyObject* FromTensors(const rd_tensor* handles, int64_t count);
// Takes over the scope's results, as a tuple of tensors.
PyObject* FromResults(rd_scope scope);

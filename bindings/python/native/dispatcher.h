// The call of a jitted function, which runs no Python code when a guard holds.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

// Adds the type Dispatcher, the base of rondel.Jit, which _native.pyi describes.
int AddDispatcherType(PyObject* module);

// These two give a new reference. The copy is a tensor, or else the array if it cannot be one.
PyObject* CurrentScope(void);
PyObject* CopyArray(rd_scope scope, PyObject* array);

// `peek_scope` gives None or (thread, scope), and `current_scope` a scope for this thread.
// `convert_array` takes the arrays that cannot be copied as they are.
void ConfigureDispatcher(PyObject* peek_scope, PyObject* current_scope, PyObject* convert_array);

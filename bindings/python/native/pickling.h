// A program to and from bytes. Both let other threads run, and return NULL on an exception.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

PyObject* ProgramToBytes(rd_program program);
// Gives the program's handle.
PyObject* ProgramFromBytes(PyObject* bytes);

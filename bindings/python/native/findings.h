// The kernel checker's findings as Python objects.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

// Nested tuples of the fields, or NULL with an exception raised.
PyObject* FromFinding(const rd_finding* finding);

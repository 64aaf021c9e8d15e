// Lets Ctrl-C, and any other signal whose handler raises, stop a call that is running.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

// Takes the context variables that hold the scope and the canceller, and the main thread's id.
void ConfigureInterrupts(PyObject* scope, PyObject* canceller, uint64_t main_thread);

// An rd_poll_function. If it cancels, the handler's exception is set for when the call returns.
int64_t PollSignals(void* context);

// An rd_custom_function whose context is a Python function of the arrays' address and their count,
// which returns None or the bytes of an error's message. Its exception is set for when the call
// returns.
int32_t CallPythonOp(void* function, const rd_array* arrays, int64_t count, rd_error* error);

// Runs the program with no GIL, until the context's canceller stops it. Returns 0 on an exception.
int RunInterruptibly(rd_program program, const rd_array* inputs, int64_t input_count,
                     rd_array* outputs, int64_t output_count);

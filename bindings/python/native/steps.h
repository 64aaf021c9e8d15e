// Straight-line programs over registers of Python objects, with which a jitted function checks a
// guard and builds a result. Needs the GIL.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

// Adds the type Steps, made from a tuple of (kind, source register, operand), and the kinds as
// STEP_ constants. _native.pyi says what each kind does.
int AddStepsType(PyObject* module);

enum { kInlineRegisters = 128 };

// The state of one run. The first registers are a call's function, arguments and keywords.
typedef struct {
  PyObject** registers;  // Strong references.
  Py_ssize_t count;
  Py_ssize_t capacity;
  rd_tensor* tensors;  // Those that the steps have listed, which registers keep alive.
  int64_t tensor_count;
  PyObject* inline_registers[kInlineRegisters];
  rd_tensor inline_tensors[kInlineRegisters];
} Machine;

// `kwargs` may be NULL. The caller later stops the machine.
void StartMachine(Machine* machine, PyObject* function, PyObject* args, PyObject* kwargs);
void StopMachine(Machine* machine);

// Takes over a reference, as the next register. Returns 0 if it is NULL or memory has run out.
int PushRegister(Machine* machine, PyObject* value);

enum { kStepsHeld = -1, kStepsRaised = -2 };

// Returns one of the above, or the index of the first step that does not hold.
Py_ssize_t RunSteps(PyObject* steps, Machine* machine);

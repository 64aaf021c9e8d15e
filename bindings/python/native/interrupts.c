#include "bindings/python/native/interrupts.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "bindings/python/native/objects.h"

static PyObject* scope_variable;
static PyObject* get_canceller;
static uint64_t main_thread_id;

void ConfigureInterrupts(PyObject* scope, PyObject* canceller, uint64_t main_thread) {
  scope_variable = Py_NewRef(scope);
  get_canceller = PyObject_GetAttrString(canceller, "get");
  main_thread_id = main_thread;
}

// A handler that uses Rondel gets a scope of its own, since this one is in the middle of a call.
static void RunHandlers(void) {
  PyObject* token = PyObject_CallMethod(scope_variable, "set", "O", Py_None);
  if (token == NULL) return;
  PyErr_CheckSignals();
  PyObject* type = NULL;
  PyObject* value = NULL;
  PyObject* traceback = NULL;
  PyErr_Fetch(&type, &value, &traceback);
  Py_XDECREF(PyObject_CallMethod(scope_variable, "reset", "O", token));
  Py_DECREF(token);
  PyErr_Restore(type, value, traceback);
}

int64_t PollSignals(void* context) {
  (void)context;
  if (PyThread_get_thread_ident() != main_thread_id) return 0;
  const PyGILState_STATE state = PyGILState_Ensure();
  if (PyErr_Occurred() == NULL) RunHandlers();
  const int has_raised = PyErr_Occurred() != NULL;
  PyGILState_Release(state);
  return has_raised;
}

static int32_t CallWithGil(PyObject* function, const rd_array* arrays, int64_t count,
                           rd_error* error) {
  if (PyErr_Occurred() != NULL) return RD_ERROR_CANCELLED;
  PyObject* message = PyObject_CallFunction(function, "LL", (long long)arrays, (long long)count);
  if (message == NULL) return RD_ERROR_CANCELLED;
  const int has_failed = message != Py_None;
  if (has_failed) snprintf(error->message, RD_MAX_MESSAGE, "%s", PyBytes_AsString(message));
  Py_DECREF(message);
  return has_failed ? RD_ERROR_VALUE : RD_OK;
}

static void AwaitExit(void* unused) {
  (void)unused;
  for (;;) pause();
}

int32_t CallPythonOp(void* function, const rd_array* arrays, int64_t count, rd_error* error) {
  volatile int32_t code = RD_OK;
  if (!Py_IsInitialized() && PyThread_get_thread_ident() != main_thread_id) AwaitExit(NULL);
  // As Python exits, it ends any other thread that asks for the GIL. Unwinding through the engine
  // would abort the process, so the thread stays here.
  pthread_cleanup_push(AwaitExit, NULL);
  const PyGILState_STATE state = PyGILState_Ensure();
  code = CallWithGil(function, arrays, count, error);
  PyGILState_Release(state);
  pthread_cleanup_pop(0);
  return code;
}

int RunInterruptibly(rd_program program, const rd_array* inputs, int64_t input_count,
                     rd_array* outputs, int64_t output_count) {
  PyObject* canceller = PyObject_CallNoArgs(get_canceller);
  if (canceller == NULL) return 0;
  rd_error error;
  PyThreadState* thread = PyEval_SaveThread();
  rd_program_run_until(program, HandleOf(canceller), inputs, input_count, outputs, output_count,
                       &error);
  PyEval_RestoreThread(thread);
  Py_DECREF(canceller);
  return CheckError(&error);
}

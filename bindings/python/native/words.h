// Packs the arguments of an op into rd_value words. Needs the GIL.
#pragma once

#include <Python.h>

#include "c_api/rondel.h"

enum { kInlineWords = 32 };

typedef struct {
  rd_value* data;
  int64_t count;
  int64_t capacity;
  PyObject* converted;  // NULL, or a list that keeps converted arguments alive.
  rd_value inline_data[kInlineWords];
} Words;

// `convert` takes an object that has no kind of word, such as a NumPy array. It returns one that
// has, or raises.
void SetArgumentConverter(PyObject* convert);

// Packs each item of a tuple. The caller frees the words, unless this raises and returns 0.
int PackWords(PyObject* arguments, Words* words);
void FreeWords(Words* words);

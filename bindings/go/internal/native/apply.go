package native

// #include "rondel.h"
import "C"

import "unsafe"

// Apply is Rd_apply, but faster. SWIG passes untyped pointers, whose targets cgo searches for Go
// pointers on every call.
func Apply(scope, op int64, words []Value) int64 {
	first := (*C.rd_value)(unsafe.Pointer(unsafe.SliceData(words)))
	return int64(C.rd_apply(C.rd_scope(scope), C.int64_t(op), first, C.int64_t(len(words))))
}

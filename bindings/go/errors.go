package rondel

import (
	"context"
	"errors"
	"fmt"

	"rondel/internal/native"
)

// The kinds of error, for [errors.Is]. A call that its context stops gives the context's own.
var (
	ErrValue       = errors.New("rondel: a wrong shape, axis, number or file content")
	ErrType        = errors.New("rondel: a wrong dtype, or a wrong kind of argument")
	ErrIndex       = errors.New("rondel: an index out of range")
	ErrMemory      = errors.New("rondel: an allocation failed")
	ErrJit         = errors.New("rondel: a capture that cannot be made")
	ErrClosed      = errors.New("rondel: used after it was closed")
	ErrIO          = errors.New("rondel: a file that cannot be read")
	ErrUnsupported = errors.New("rondel: a device or CPU that this build cannot use")
	ErrInternal    = errors.New("rondel: a bug in Rondel")
	// ErrKernelCheck is a finding of the kernel checker, which is also a [*KernelCheckError].
	ErrKernelCheck = errors.New("rondel: a finding of the kernel checker")
)

var errorKinds = map[native.Rd_code]error{
	native.RD_ERROR_VALUE:       ErrValue,
	native.RD_ERROR_TYPE:        ErrType,
	native.RD_ERROR_INDEX:       ErrIndex,
	native.RD_ERROR_MEMORY:      ErrMemory,
	native.RD_ERROR_JIT:         ErrJit,
	native.RD_ERROR_CLOSED:      ErrClosed,
	native.RD_ERROR_IO:          ErrIO,
	native.RD_ERROR_UNSUPPORTED: ErrUnsupported,
	native.RD_ERROR_INTERNAL:    ErrInternal,
	native.RD_ERROR_CANCELLED:   context.Canceled,
	native.RD_ERROR_DEADLINE:    context.DeadlineExceeded,
}

type kindError struct {
	kind    error
	message string
}

func (e *kindError) Error() string { return "rondel: " + e.message }
func (e *kindError) Unwrap() error { return e.kind }

func errorf(kind error, format string, values ...any) error {
	return &kindError{kind, fmt.Sprintf(format, values...)}
}

// check turns the outcome of a native call into an error.
func check(code native.Rd_code, failure *native.Error) error {
	if code == native.RD_OK {
		return nil
	}
	if code == native.RD_ERROR_KERNEL_CHECK {
		return readFinding(&failure.Message[0])
	}
	return &kindError{errorKinds[code], native.String(&failure.Message[0])}
}

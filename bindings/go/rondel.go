// Package rondel traces tensor code, compiles it to native code and replays it.
//
// Every op is a method of a [Scope], which owns the tensors made in it and remembers the first
// error. Plain ops are lazy: reading a value computes it. [Jit] runs a function as one cached
// program on each call, and [Compile] turns a function into a [Program] that any number of
// goroutines run on their own slices.
package rondel

import (
	"strings"

	"rondel/internal/native"
)

// Version returns the version of the native library, such as "0.1.0".
func Version() string { return native.String(native.Rd_version()) }

// SetThreads sets how many threads run a kernel, the caller included. Zero picks one for each
// usable core.
func SetThreads(count int) error {
	var failure native.Error
	return check(native.Rd_set_threads(int64(count), &failure), &failure)
}

// Threads returns how many threads run a kernel.
func Threads() int { return int(native.Rd_get_threads()) }

// Counters say what Rondel has done and holds, across the process.
type Counters struct {
	Compiles       int64 // graphs compiled
	Kernels        int64 // kernels run
	Ops            int64 // arithmetic operations of those kernels
	BytesMoved     int64 // bytes of the elements that they read and wrote
	BytesLive      int64 // bytes now held in buffers and arenas
	HandlesLive    int64 // scopes, tensors, bound dims, jits and programs not yet closed
	FallbackCopies int64 // partial writes that had to copy their destination first
	// Kernels whose code was asked for and in no cache, and those of them that are done with.
	KernelsToCompile, KernelsCompiled int64
}

// ReadCounters returns the counters as they stand.
func ReadCounters() Counters {
	read := func(counter native.Rd_counter) int64 { return native.Rd_counter_value(int64(counter)) }
	return Counters{
		Compiles:         read(native.RD_COUNTER_COMPILES),
		Kernels:          read(native.RD_COUNTER_KERNELS),
		Ops:              read(native.RD_COUNTER_OPS),
		BytesMoved:       read(native.RD_COUNTER_BYTES_MOVED),
		BytesLive:        read(native.RD_COUNTER_BYTES_LIVE),
		HandlesLive:      read(native.RD_COUNTER_HANDLES_LIVE),
		FallbackCopies:   read(native.RD_COUNTER_FALLBACK_COPIES),
		KernelsToCompile: read(native.RD_COUNTER_KERNELS_TO_COMPILE),
		KernelsCompiled:  read(native.RD_COUNTER_KERNELS_COMPILED),
	}
}

// cString returns text as C reads it, which must not cut it short.
func cString(text string) (*byte, error) {
	if strings.ContainsRune(text, 0) {
		return nil, errorf(ErrValue, "the text %q holds a NUL", text)
	}
	return &append([]byte(text), 0)[0], nil
}

func cBool(flag bool) int64 {
	if flag {
		return 1
	}
	return 0
}

// release closes any handle.
func release(handle int64, what string) error {
	if handle == 0 || native.Rd_release(handle) != native.RD_OK {
		return errorf(ErrClosed, "the %s is already closed", what)
	}
	return nil
}

package rondel

import (
	"runtime"
	"unsafe"

	"rondel/internal/native"
)

// A Func is tensor code to capture. The tensors that it makes die when it returns, but for its
// results and those that it keeps. An error on the scope, or a panic, abandons the capture.
type Func func(s *Scope, in ...Tensor) []Tensor

// A JitFunc runs a [Func] as one compiled program. The body runs on every call, so it always sees
// the host's current state, but only to record ops and so to pick a program from the cache. Any
// number of goroutines may call it at once, each with its own scope.
type JitFunc struct {
	handle  int64
	body    Func
	err     error
	cleanup runtime.Cleanup
}

// JitOptions configure a [JitFunc]. The zero value is the default.
type JitOptions struct {
	// MaxCaptures is how many programs to keep, the least recently used going first. Zero means 64.
	MaxCaptures int
	// FullGraph makes reading a value in the body an [ErrJit], instead of splitting the program.
	FullGraph bool
}

// JitStats count the calls of a [JitFunc].
type JitStats struct {
	Captures int64 // calls that compiled a program
	Replays  int64 // calls that found one
	BodyRuns int64
}

// Jit returns a function that gives what body gives, compiled.
func Jit(body Func) *JitFunc { return JitOptions{}.Jit(body) }

// Jit is like the function [Jit]. If the options are bad, every call says so.
func (o JitOptions) Jit(body Func) *JitFunc {
	options := native.JitOptions{MaxCaptures: int64(o.MaxCaptures), FullGraph: cBool(o.FullGraph)}
	options.Size = unsafe.Sizeof(options)
	var failure native.Error
	f := &JitFunc{handle: native.Rd_jit_create(&options, &failure), body: body}
	f.err = check(native.Rd_code(failure.Code), &failure)
	f.cleanup = releaseWhenUnreachable(f, f.handle)
	return f
}

// Call runs the function and returns its results, which belong to s. Inside another capture, the
// body becomes part of that one. An error also sticks to s.
func (f *JitFunc) Call(s *Scope, in ...Tensor) ([]Tensor, error) {
	defer runtime.KeepAlive(f)
	s.Fail(f.err)
	first, count := handles(in)
	if native.Rd_jit_begin(s.live(), f.handle, first, count) != native.RD_OK {
		return nil, s.Err()
	}
	var results []Tensor
	if err := s.record(func() { results = f.body(s, in...) }); err != nil {
		return nil, err
	}
	first, count = handles(results)
	if native.Rd_jit_end(s.handle, first, count) != native.RD_OK {
		return nil, s.Err()
	}
	return results, nil
}

// Stats returns the function's counts so far.
func (f *JitFunc) Stats() (JitStats, error) {
	defer runtime.KeepAlive(f)
	err := f.err
	read := func(stat native.Rd_jit_stat) (value int64) {
		if err == nil {
			var failure native.Error
			err = check(native.Rd_jit_get_stat(f.handle, int64(stat), &value, &failure), &failure)
		}
		return value
	}
	stats := JitStats{
		Captures: read(native.RD_JIT_CAPTURES),
		Replays:  read(native.RD_JIT_REPLAYS),
		BodyRuns: read(native.RD_JIT_BODY_RUNS),
	}
	return stats, err
}

// Close frees the cached programs now, which the garbage collector otherwise does in its own time.
func (f *JitFunc) Close() error {
	f.cleanup.Stop()
	return release(f.handle, "jit")
}

// record runs the body of a capture that has begun, and aborts the capture unless the body returns
// with no error on the scope.
func (s *Scope) record(body func()) error {
	succeeded := false
	defer func() {
		if !succeeded {
			native.Rd_capture_abort(s.handle)
		}
	}()
	body()
	err := s.Err()
	succeeded = err == nil
	return err
}

func releaseWhenUnreachable[T any](owner *T, handle int64) runtime.Cleanup {
	return runtime.AddCleanup(owner, func(handle int64) { native.Rd_release(handle) }, handle)
}

package rondel

import (
	"log/slog"
	"runtime"
	"slices"
	"sync/atomic"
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
	dynamic []DynamicAxis
	warned  atomic.Bool
	err     error
	cleanup runtime.Cleanup
}

// JitOptions configure a [JitFunc]. The zero value is the default.
type JitOptions struct {
	// MaxCaptures is how many programs to keep, the least recently used going first. Zero means 64.
	// The first time that one is dropped, a warning to [slog.Default] names what varies.
	MaxCaptures int
	// FullGraph makes reading a value in the body an [ErrJit], instead of splitting the program.
	FullGraph bool
	// Dynamic lists the axes whose size may change with no new capture.
	Dynamic []DynamicAxis
}

// A DynamicAxis is an axis of an argument whose size the body sees as a bound [Dim]. The sizes of
// the results are plain numbers again.
type DynamicAxis struct {
	Argument int    // counted from 0
	Axis     int    // negative axes count from the end
	Name     string // of the dim; axes that always have the same size should share one
}

// JitStats count the calls of a [JitFunc].
type JitStats struct {
	Captures    int64 // calls that compiled a program
	Replays     int64 // calls that found one
	BodyRuns    int64
	GraphBreaks int64 // reads of a value in the body
	Evictions   int64 // programs dropped to stay within MaxCaptures
}

// Jit returns a function that gives what body gives, compiled.
func Jit(body Func) *JitFunc { return JitOptions{}.Jit(body) }

// Jit is like the function [Jit]. If the options are bad, every call says so.
func (o JitOptions) Jit(body Func) *JitFunc {
	options := native.JitOptions{MaxCaptures: int64(o.MaxCaptures), FullGraph: cBool(o.FullGraph)}
	options.Size = unsafe.Sizeof(options)
	var failure native.Error
	f := &JitFunc{handle: native.Rd_jit_create(&options, &failure), body: body}
	f.dynamic = slices.Clone(o.Dynamic)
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
	if err := s.record(func() { results = f.runBody(s, in) }); err != nil {
		return nil, err
	}
	first, count = handles(results)
	if native.Rd_jit_end(s.handle, first, count) != native.RD_OK {
		return nil, s.Err()
	}
	if !f.warned.Load() {
		if warning := native.Rd_jit_take_warning(s.handle, f.handle); warning != nil {
			f.warned.Store(true)
			slog.Warn("rondel: "+native.String(warning), "call", callerPlace())
		}
	}
	return results, nil
}

// runBody gives the body views with the dynamic axes in place of the arguments.
func (f *JitFunc) runBody(s *Scope, in []Tensor) []Tensor {
	if len(f.dynamic) == 0 {
		return f.body(s, in...)
	}
	views := slices.Clone(in)
	for _, dynamic := range f.dynamic {
		if dynamic.Argument < 0 || dynamic.Argument >= len(in) {
			s.Fail(errorf(ErrValue, "jit: the dynamic axis %q is of argument %d, but the call has %d",
				dynamic.Name, dynamic.Argument, len(in)))
			return nil
		}
		view, name := &views[dynamic.Argument], s.text(dynamic.Name)
		view.handle = native.Rd_jit_dynamic_axis(s.live(), view.handle, int64(dynamic.Axis), name)
	}
	if s.Err() != nil {
		return nil
	}
	// An argument that is returned comes back as itself.
	results := slices.Clone(f.body(s, slices.Clone(views)...))
	for i, result := range results {
		if argument := slices.Index(views, result); argument >= 0 {
			results[i] = in[argument]
		}
	}
	return results
}

// Explain returns lines of text that say why the function captured again, and where its body broke
// the graph.
func (f *JitFunc) Explain() (string, error) {
	defer runtime.KeepAlive(f)
	return inScope(func(s *Scope) string {
		s.Fail(f.err)
		return native.String(native.Rd_jit_explain(s.live(), f.handle))
	})
}

// Program returns the last call as a program, which the caller should close. It takes the tensors
// that the call read and that are not weights, and returns the values that it computed, results
// first. It writes nothing.
func (f *JitFunc) Program() (*Program, error) {
	defer runtime.KeepAlive(f)
	s := NewScope()
	defer s.Close()
	s.Fail(f.err)
	return newProgram(s, native.Rd_jit_program(s.live(), f.handle))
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
		Captures:    read(native.RD_JIT_CAPTURES),
		Replays:     read(native.RD_JIT_REPLAYS),
		BodyRuns:    read(native.RD_JIT_BODY_RUNS),
		GraphBreaks: read(native.RD_JIT_GRAPH_BREAKS),
		Evictions:   read(native.RD_JIT_EVICTIONS),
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
	s.openCaptures++
	defer func() {
		s.openCaptures--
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

package rondel

import (
	"context"

	"rondel/internal/native"
)

// A Scope records ops and owns the tensors made in it, until it is closed. One goroutine uses it at
// a time; its tensors may be used from any scope.
//
// The first error sticks. After it, methods do nothing and return zero values, so a whole model
// needs one check at its end: of [Scope.Err], or of any method that returns an error.
type Scope struct {
	handle       int64
	err          error
	words        words
	openCaptures int
	inKernel     bool
	ctx          context.Context // With its canceller, as WithContext has set them.
	canceller    int64
	failure      *native.Error // Apart, as C may not see memory that holds Go pointers.
}

// NewScope returns a scope, which the caller must close.
func NewScope() *Scope {
	s := &Scope{handle: native.Rd_scope_create(0), ctx: context.Background()}
	if s.handle == 0 {
		s.err = errorf(ErrMemory, "no room for a scope")
	}
	return s
}

// Close frees the scope and every tensor of it that was not kept.
func (s *Scope) Close() error { return release(s.handle, "scope") }

// Err returns the scope's first error, or nil.
func (s *Scope) Err() error {
	if s.err == nil {
		if s.failure == nil {
			s.failure = new(native.Error)
		}
		s.err = check(native.Rd_scope_take_error(s.handle, s.failure), s.failure)
	}
	return s.err
}

// TakeErr returns what [Scope.Err] does and clears it, so that the scope works again.
func (s *Scope) TakeErr() error {
	err := s.Err()
	s.err = nil
	return err
}

// Fail makes err the scope's error, unless it has one. This is how a [Func] gives up.
func (s *Scope) Fail(err error) {
	if err != nil && s.Err() == nil {
		s.err = err
	}
}

// ManualSeed restarts the process's random sequence. Inside a capture, each call does.
func (s *Scope) ManualSeed(seed uint64) { native.Rd_manual_seed(s.live(), seed) }

// live returns the handle to pass to C. Once the error is on Go's side, that is an invalid one, so
// that calls go on doing nothing.
func (s *Scope) live() int64 {
	if s.err != nil {
		return 0
	}
	return s.handle
}

// text returns a string for C, failing the scope if there can be none.
func (s *Scope) text(text string) *byte {
	terminated, err := cString(text)
	s.Fail(err)
	return terminated
}

// optionalText is like text, but the empty string asks for C's default.
func (s *Scope) optionalText(text string) *byte {
	if text == "" {
		return nil
	}
	return s.text(text)
}

// results returns the tensors that the last native call made.
func (s *Scope) results() ([]Tensor, error) {
	if err := s.Err(); err != nil {
		return nil, err
	}
	tensors := make([]Tensor, native.Rd_result_count(s.handle))
	for i := range tensors {
		tensors[i] = s.result(i)
	}
	return tensors, nil
}

func (s *Scope) result(i int) Tensor { return Tensor{native.Rd_result(s.live(), int64(i))} }

// inScope runs a query that needs a scope only to hold its text and its error.
func inScope[T any](query func(s *Scope) T) (T, error) {
	s := NewScope()
	defer s.Close()
	result := query(s)
	return result, s.Err()
}

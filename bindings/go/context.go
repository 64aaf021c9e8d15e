package rondel

import (
	"context"
	"errors"
	"time"

	"rondel/internal/native"
)

// WithContext calls work, during which whatever the scope computes ends once ctx is done, as
// [Program.Run] does. It returns the scope's error, which then wraps the
// context's. Inside another WithContext, only the inner context counts.
func (s *Scope) WithContext(ctx context.Context, work func()) error {
	canceller, err := follow(ctx)
	if s.Fail(err); err != nil {
		return s.Err()
	}
	defer canceller.close()
	defer s.setContext(s.ctx, s.canceller)
	s.setContext(ctx, canceller.handle)
	work()
	return s.Err()
}

func (s *Scope) setContext(ctx context.Context, handle int64) {
	s.ctx, s.canceller = ctx, handle
	native.Rd_scope_set_canceller(s.handle, handle)
}

// A canceller stops native calls when a context is done. The zero value never does.
type canceller struct {
	handle int64
	stop   func() bool
}

func follow(ctx context.Context) (canceller, error) {
	if ctx.Done() == nil {
		return canceller{}, nil
	}
	var failure native.Error
	handle := native.Rd_canceller_create(nil, nil, &failure)
	if handle == 0 {
		return canceller{}, check(native.Rd_code(failure.Code), &failure)
	}
	// The library keeps the deadline itself, so a call ends on time however busy Go's scheduler is.
	if deadline, ok := ctx.Deadline(); ok {
		native.Rd_canceller_reset(handle, int64(max(time.Until(deadline), 0)), nil)
	}
	end := func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			native.Rd_canceller_reset(handle, 0, nil)
		} else if ctx.Err() != nil {
			native.Rd_canceller_cancel(handle, nil)
		}
	}
	end()
	return canceller{handle, context.AfterFunc(ctx, end)}, nil
}

func (c canceller) close() {
	if c.handle != 0 {
		c.stop()
		native.Rd_release(c.handle)
	}
}

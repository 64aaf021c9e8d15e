package rondel

import "context"

// A room has a place for each call that a program runs at once. The others wait here, where that
// holds no thread. A nil room has no limit.
type room chan struct{}

// enter takes a place, unless ctx is done first.
func (r room) enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil || r == nil {
		return err
	}
	select { // Far quicker than a choice of two.
	case r <- struct{}{}:
		return nil
	default:
	}
	select {
	case r <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r room) leave() {
	if r != nil {
		<-r
	}
}

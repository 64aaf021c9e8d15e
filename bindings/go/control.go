package rondel

import "rondel/internal/native"

// A Test says whether a loop goes on, as one bool.
type Test func(s *Scope, state ...Tensor) Tensor

// Cond returns what ifTrue gives for the operands if the predicate holds, and else what ifFalse
// does. Both are called once, to record them, and only the one that is taken runs. They may read and
// write any tensor, and their results must agree in dtype, shape and device. A nil branch does
// nothing.
func (s *Scope) Cond(predicate Tensor, ifTrue, ifFalse Func, operands ...Tensor) ([]Tensor, error) {
	branch := func(body Func) (*int64, int64) {
		if body == nil || s.Err() != nil {
			return nil, 0
		}
		return handles(body(s, operands...))
	}
	var first *int64
	var count int64
	return s.region(native.Rd_cond_begin(s.live(), predicate.handle), func() {
		first, count = branch(ifTrue)
		native.Rd_cond_else(s.live(), first, count)
		first, count = branch(ifFalse)
	}, func() { native.Rd_cond_end(s.handle, first, count) })
}

// WhileLoop replaces the state with what body gives for as long as test holds, and returns the last
// one. The state keeps its dtypes, shapes and devices. The body gets copies of it, which it may write
// in place, and may read and write any other tensor. To record the loop, body is called once and
// test twice.
func (s *Scope) WhileLoop(test Test, body Func, state ...Tensor) ([]Tensor, error) {
	goesOn := test(s, state...)
	first, count := handles(state)
	return s.region(native.Rd_while_begin(s.live(), goesOn.handle, first, count), func() {
		copies, _ := s.results()
		if next := body(s, copies...); s.Err() == nil {
			first, count = handles(next)
			if len(next) == len(state) { // Otherwise the end has the error.
				goesOn = test(s, next...)
			}
		}
	}, func() { native.Rd_while_end(s.handle, goesOn.handle, first, count) })
}

// When does what `if predicate { body() }` would, for the body's writes. An error sticks to the
// scope.
func (s *Scope) When(predicate Tensor, body func()) {
	s.Cond(predicate, func(*Scope, ...Tensor) []Tensor { body(); return nil }, nil)
}

// ForLoop replaces the state with what body gives for each i from lower up to upper, and returns the
// last one. It is a [Scope.WhileLoop], so the body is called once, with a tensor as i.
func (s *Scope) ForLoop(
	lower, upper Operand, body func(i Tensor, state ...Tensor) []Tensor, state ...Tensor,
) ([]Tensor, error) {
	var device Device
	if bound, ok := upper.(Tensor); ok {
		device = s.Device(bound)
	} else if len(state) > 0 {
		device = s.Device(state[0])
	}
	test := func(s *Scope, all ...Tensor) Tensor { return s.Less(all[0], upper) }
	trip := func(s *Scope, all ...Tensor) []Tensor {
		following := s.Add(all[0], 1) // First, as the body may write to its copy of i.
		return append([]Tensor{following}, body(all[0], all[1:]...)...)
	}
	last, err := s.WhileLoop(test, trip, append([]Tensor{s.asTensor(lower, device)}, state...)...)
	if err != nil {
		return nil, err
	}
	return last[1:], nil
}

// asTensor makes a number into a tensor on the device.
func (s *Scope) asTensor(operand Operand, device Device) Tensor {
	if x, ok := operand.(Tensor); ok {
		return x
	}
	return s.Full(Shape{}, operand, WithDevice(device))
}

// VmapOptions say along which axes the examples lie. The zero value means the first of each tensor.
type VmapOptions struct {
	// InAxes has an axis for each argument, or [Shared].
	InAxes []int
	// OutAxes has an axis for each result.
	OutAxes []int
}

// Shared stands in [VmapOptions.InAxes] for an argument that every example gets whole.
const Shared = -1 << 31

// Vmap turns a function for one example into one that does what a loop over many would, its writes
// and random draws included. The results are stacked. An error sticks to the scope.
func Vmap(body Func) Func { return VmapOptions{}.Vmap(body) }

// Vmap is like the function [Vmap].
func (o VmapOptions) Vmap(body Func) Func {
	return func(s *Scope, in ...Tensor) []Tensor {
		results, _ := s.region(native.Rd_vmap_begin(s.live()), func() {
			examples := make([]Tensor, len(in))
			for i, axis := range s.vmapAxes(o.InAxes, "arguments", len(in)) {
				if examples[i] = in[i]; axis != Shared {
					examples[i].handle = native.Rd_vmap_input(s.live(), in[i].handle, int64(axis))
				}
			}
			if s.Err() != nil {
				return
			}
			outputs := body(s, examples...)
			for i, axis := range s.vmapAxes(o.OutAxes, "results", len(outputs)) {
				native.Rd_vmap_output(s.live(), outputs[i].handle, int64(axis))
			}
		}, func() { native.Rd_vmap_end(s.handle) })
		return results
	}
}

func (s *Scope) vmapAxes(given []int, role string, count int) []int {
	if given != nil && len(given) != count {
		s.Fail(errorf(ErrValue, "vmap: %d axes for %d %s", len(given), count, role))
	}
	axes := make([]int, count)
	copy(axes, given)
	return axes
}

// region records the body of a capture whose begin gave that code, ends it and returns its results.
func (s *Scope) region(begun native.Rd_code, body, end func()) ([]Tensor, error) {
	if begun == native.RD_OK && s.record(body) == nil {
		end()
	}
	return s.results()
}

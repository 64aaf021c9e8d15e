package rondel

import "rondel/internal/native"

// A Kernel declares the grid and the memory of the kernel whose body is being recorded. Its methods
// for memory return references: tensors that [Scope.GetItem] loads from and [Scope.SetItem] stores
// to. Names are for messages, and may be empty. An error sticks to the scope.
type Kernel struct {
	scope *Scope
	axes  int
}

// Dropped stands in the shape of a [Kernel.Block] for a size of 1 whose axis the block drops.
const Dropped = -1

// Kernel records body, which then runs at each step of its grid, and returns the outputs in the order
// of their declarations. The body uses the scope's ops, branches and loops. The tensors that it
// declares must be made beforehand, and those that it makes die when it returns. Unless check is
// nil, the checker runs the kernel.
func (s *Scope) Kernel(name string, check *Check, body func(k *Kernel)) ([]Tensor, error) {
	if body == nil {
		s.Fail(errorf(ErrType, "kernel: the body is nil"))
	}
	text := s.optionalText(name)
	return s.region(native.Rd_kernel_begin(s.live(), text, check.toNative()), func() {
		s.inKernel = true
		defer func() { s.inKernel = false }()
		body(&Kernel{scope: s})
	}, func() { native.Rd_kernel_end(s.handle) })
}

// Axis adds an axis to the grid, and returns the step's index along it. Its size is a [Size], or a
// [Tensor] of one integer. Steps run in row-major order.
func (k *Kernel) Axis(size Operand) Tensor { return k.axis(size, false) }

// ParallelAxis is like [Kernel.Axis], but its steps may run in any order, or at once.
func (k *Kernel) ParallelAxis(size Operand) Tensor { return k.axis(size, true) }

func (k *Kernel) axis(size Operand, isParallel bool) Tensor {
	s, steps := k.scope, int64(0)
	given, isTensor := size.(Tensor)
	if isTensor {
		s.Spec(given) // To C, the zero Tensor would mean that there is none.
	} else {
		steps = s.dim(size)
	}
	native.Rd_kernel_axis(s.live(), steps, given.handle, cBool(isParallel))
	k.axes++
	return s.ProgramID(k.axes - 1)
}

// Input returns a reference to x. A store to it is an error.
func (k *Kernel) Input(name string, x Tensor) Tensor { return k.input(name, x, false) }

// WritableInput returns a reference to x, whose stores reach x when the kernel ends.
func (k *Kernel) WritableInput(name string, x Tensor) Tensor { return k.input(name, x, true) }

func (k *Kernel) input(name string, x Tensor, isWritable bool) Tensor {
	text := k.scope.optionalText(name)
	return Tensor{native.Rd_kernel_input(k.scope.live(), text, x.handle, cBool(isWritable))}
}

// Output returns a reference to the next result, which starts uninitialised.
func (k *Kernel) Output(spec Spec) Tensor { return k.output(spec, Tensor{}) }

// AliasedOutput is like [Kernel.Output], but starts as a copy of initial, whose memory it takes if
// nothing needs the old values.
func (k *Kernel) AliasedOutput(spec Spec, initial Tensor) Tensor {
	k.scope.Spec(initial) // To C, the zero Tensor would mean that there is none.
	return k.output(spec, initial)
}

func (k *Kernel) output(spec Spec, initial Tensor) Tensor {
	text, memory := k.scope.optionalText(spec.Name), k.scope.nativeSpec(spec)
	return Tensor{native.Rd_kernel_output(k.scope.live(), text, memory, initial.handle)}
}

// Scratch returns a reference to uninitialised memory that lasts from step to step. Each combination
// of the parallel axes' indices has its own.
func (k *Kernel) Scratch(spec Spec) Tensor {
	text, memory := k.scope.optionalText(spec.Name), k.scope.nativeSpec(spec)
	return Tensor{native.Rd_kernel_scratch(k.scope.live(), text, memory)}
}

// Semaphores returns a semaphore for [Scope.StartCopy] and [Scope.WaitCopy], or with a shape an array
// of them. They last as scratch does.
func (k *Kernel) Semaphores(name string, shape ...Size) Tensor {
	text, memory := k.scope.optionalText(name), k.scope.nativeSpec(Spec{DType: Int32, Shape: shape})
	return Tensor{native.Rd_kernel_semaphores(k.scope.live(), text, memory)}
}

// Block is [Scope.BlockOf] with an index whose items may also be integers. The index counts blocks,
// and a size may be [Dropped].
func (k *Kernel) Block(whole Tensor, shape Shape, index ...Operand) Tensor {
	parts := make([]Tensor, len(index))
	for i, part := range index {
		parts[i] = k.scope.asTensor(part, Device{})
	}
	return k.scope.BlockOf(whole, shape, parts)
}

// Slice returns the slice of size elements from start, for indexing a reference.
func (k *Kernel) Slice(start Tensor, size Size) Slice {
	return Slice{Start: start, Stop: k.scope.Add(start, size)}
}

// locateAccess tells the open kernel which line of the user's the next op is on.
func (s *Scope) locateAccess() {
	place := s.text(callerPlace())
	native.Rd_kernel_locate(s.live(), place)
}

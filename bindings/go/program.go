package rondel

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"rondel/internal/native"
)

// A Program is compiled tensor code with named inputs and outputs. Any number of goroutines may use
// it at once, and one may close it meanwhile.
type Program struct {
	handle          int64
	inputs, outputs []Spec
	kernelCount     int
	specializes     bool
	cleanup         runtime.Cleanup
	room            room
}

// newProgram takes over a handle, unless making it left an error on s.
func newProgram(s *Scope, handle int64) (*Program, error) {
	p := &Program{handle: handle}
	p.inputs = p.specs(s, native.RD_PROGRAM_INPUTS)
	for i := range p.inputs {
		p.describeInput(s, i)
	}
	p.outputs = p.specs(s, native.RD_PROGRAM_OUTPUTS)
	var specializes, places int64
	var failure native.Error
	s.Fail(check(native.Rd_program_specializes(handle, &specializes, &failure), &failure))
	if p.specializes = specializes != 0; !p.specializes {
		p.kernelCount = p.count(s, native.RD_PROGRAM_KERNELS)
	}
	s.Fail(check(native.Rd_program_concurrency(handle, &places, &failure), &failure))
	if places > 0 {
		p.room = make(room, places)
	}
	if err := s.Err(); err != nil {
		native.Rd_release(handle)
		return nil, err
	}
	p.cleanup = releaseWhenUnreachable(p, handle)
	return p, nil
}

func (p *Program) count(s *Scope, part native.Rd_program_part) int {
	var count int64
	native.Rd_program_count(s.live(), p.handle, int64(part), &count)
	return int(count)
}

func (p *Program) specs(s *Scope, part native.Rd_program_part) []Spec {
	specs := make([]Spec, p.count(s, part))
	for i := range specs {
		var spec native.Spec
		native.Rd_program_spec(s.live(), p.handle, int64(part), int64(i), &spec)
		isVarying := spec.Rank == int64(native.RD_RANK_ABSENT)
		spec.Rank = max(spec.Rank, 0)
		if specs[i] = specOf(&spec); isVarying {
			specs[i].Shape = nil
		}
		specs[i].Name = native.String(native.Rd_program_name(s.live(), p.handle, int64(part), int64(i)))
	}
	return specs
}

func (p *Program) attribute(s *Scope, attribute native.Rd_attribute, index int) int64 {
	var value int64
	native.Rd_program_attribute(s.live(), p.handle, int64(attribute), int64(index), &value)
	return value
}

func (p *Program) describeInput(s *Scope, i int) {
	input := &p.inputs[i]
	input.Kind = SpecKind(p.attribute(s, native.RD_ATTRIBUTE_INPUT_KIND, i))
	if input.Kind == DimKind {
		input.Dim = sizeOf(p.attribute(s, native.RD_ATTRIBUTE_INPUT_DIM, i))
	}
	bits := p.attribute(s, native.RD_ATTRIBUTE_INPUT_DEFAULT_BITS, i)
	switch native.Rd_value_kind(p.attribute(s, native.RD_ATTRIBUTE_INPUT_DEFAULT_KIND, i)) {
	case native.RD_VALUE_BOOL:
		input.Default = bits != 0
	case native.RD_VALUE_INT:
		input.Default = int(bits)
	case native.RD_VALUE_UINT:
		input.Default = uint64(bits)
	case native.RD_VALUE_FLOAT:
		input.Default = math.Float64frombits(uint64(bits))
	}
}

// find returns the index of the input, output or weight with a name.
func (p *Program) find(part native.Rd_program_part, name string) (int64, error) {
	text, err := cString(name)
	if err != nil {
		return 0, err
	}
	var index int64
	var failure native.Error
	code := native.Rd_program_find(p.handle, int64(part), text, &index, &failure)
	return index, check(code, &failure)
}

// Close frees the program now, which the garbage collector otherwise does in its own time. Calls in
// progress finish, and later ones fail with [ErrClosed].
func (p *Program) Close() error {
	p.cleanup.Stop()
	return release(p.handle, "program")
}

// Inputs describes the inputs, in order.
func (p *Program) Inputs() []Spec { return cloneSpecs(p.inputs) }

// Outputs describes the outputs, in order.
func (p *Program) Outputs() []Spec { return cloneSpecs(p.outputs) }

// KernelCount returns how many kernels each call runs, or 0 if the program [Program.Specializes].
func (p *Program) KernelCount() int { return p.kernelCount }

// Batches returns how many steps each of a call's submissions to a device has.
func (p *Program) Batches() ([]int, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) []int {
		batches := make([]int, p.count(s, native.RD_PROGRAM_BATCHES))
		for i := range batches {
			batches[i] = int(p.attribute(s, native.RD_ATTRIBUTE_BATCH_STEPS, i))
		}
		return batches
	})
}

// Target returns what the code was made for, such as "x86-64-v4" or "sm_90"; or "interpreter".
func (p *Program) Target() (string, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) string {
		return native.String(native.Rd_program_target(s.live(), p.handle))
	})
}

// Weights describes the tensors that the program captured. Those that calls write are of
// [WritableKind].
func (p *Program) Weights() ([]Spec, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) []Spec {
		weights := p.specs(s, native.RD_PROGRAM_WEIGHTS)
		for i := range weights {
			if p.attribute(s, native.RD_ATTRIBUTE_WEIGHT_IS_STATE, i) != 0 {
				weights[i].Kind = WritableKind
			}
		}
		return weights
	})
}

// ReplaceWeights copies new values into the weights with these names, all at once: each call sees
// either all the old values or all the new. Dtypes and shapes stay, and nothing is compiled.
func (p *Program) ReplaceWeights(weights map[string]HostTensor) error {
	defer runtime.KeepAlive(p)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	indices, arrays := make([]int64, len(weights)), make([]native.Array, len(weights))
	for i, name := range slices.Sorted(maps.Keys(weights)) {
		var err error
		if indices[i], err = p.find(native.RD_PROGRAM_WEIGHTS, name); err != nil {
			return err
		}
		if err = weights[name].aligned().lend(&arrays[i], &pinner); err != nil {
			return inArgument("weight", name, err)
		}
	}
	var failure native.Error
	code := native.Rd_program_replace_weights(
		p.handle, unsafe.SliceData(indices), unsafe.SliceData(arrays), int64(len(arrays)), &failure)
	return check(code, &failure)
}

// ManualSeed restarts the program's random sequence. A loaded program has a generator of its own,
// and a compiled one shares the process's.
func (p *Program) ManualSeed(seed uint64) error {
	defer runtime.KeepAlive(p)
	var failure native.Error
	return check(native.Rd_program_manual_seed(p.handle, seed, &failure), &failure)
}

// FreeIntermediates frees the arenas that no call is using. The next call makes one again.
func (p *Program) FreeIntermediates() error {
	defer runtime.KeepAlive(p)
	var failure native.Error
	return check(native.Rd_program_free_intermediates(p.handle, &failure), &failure)
}

// Text returns the program's graph and signature, which [Parse] reads.
func (p *Program) Text() (string, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) string {
		return native.String(native.Rd_program_text(s.live(), p.handle))
	})
}

// Code returns the assembly of the kernels for a target, which this machine need not be able to
// run. The empty target is the program's own.
func (p *Program) Code(target string) (string, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) string {
		name := s.optionalText(target)
		return native.String(native.Rd_program_code(s.live(), p.handle, name))
	})
}

// Call runs the program on tensors, in the order of its inputs, and returns results that belong to
// s. Inside a capture, the program becomes part of it. An error also sticks to s.
func (p *Program) Call(s *Scope, in ...Tensor) ([]Tensor, error) {
	defer runtime.KeepAlive(p)
	first, count := handles(in)
	p.inTurn(s, func() { native.Rd_program_call(s.live(), p.handle, first, count) })
	return s.results()
}

// Named holds arguments of [Program.Invoke] by name.
type Named map[string]Operand

// Invoke is like [Program.Call], but takes numbers too, and returns what the body did, [Nested] in
// the same way. The arguments are in the order of the inputs, and may end with a [Named]. An input
// that is left out or nil takes its default.
func (p *Program) Invoke(s *Scope, arguments ...Operand) (Nested, error) {
	defer runtime.KeepAlive(p)
	ordered, err := p.inOrder(arguments)
	s.Fail(err)
	w := s.begin("invoke")
	for _, argument := range ordered {
		if argument == nil {
			w.none()
		} else {
			w.operand(argument)
		}
	}
	s.Fail(w.err)
	p.inTurn(s, func() {
		native.Rd_program_call_words(s.live(), p.handle, unsafe.SliceData(w.values), int64(len(w.values)))
	})
	results, err := s.results()
	if err != nil {
		return nil, err
	}
	result := p.nest(s, func(i int) any { return results[i] })
	return result, s.Err()
}

// inTurn makes a call on tensors once there is room. Inside a capture it runs nothing, so needs none.
func (p *Program) inTurn(s *Scope, call func()) {
	if p.room != nil && s.openCaptures == 0 && s.live() != 0 {
		if err := p.room.enter(s.ctx); err != nil {
			s.Fail(err)
			return
		}
		defer p.room.leave()
	}
	call()
}

func (p *Program) inOrder(arguments []Operand) ([]Operand, error) {
	if len(arguments) == 0 {
		return nil, nil
	}
	named, ok := arguments[len(arguments)-1].(Named)
	if !ok {
		return arguments, nil
	}
	positional := arguments[:len(arguments)-1]
	ordered := make([]Operand, max(len(positional), len(p.inputs)))
	copy(ordered, positional)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		index, err := p.find(native.RD_PROGRAM_INPUTS, name)
		if err != nil {
			return nil, err
		}
		if ordered[index] != nil {
			return nil, errorf(ErrType, "got the input %q twice: by position and by name", name)
		}
		ordered[index] = named[name]
	}
	return ordered, nil
}

func cloneSpecs(specs []Spec) []Spec {
	clones := slices.Clone(specs)
	for i := range clones {
		clones[i].Shape = slices.Clone(clones[i].Shape)
	}
	return clones
}

package rondel

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"rondel/internal/native"
)

// Inputs hold the data for each input of a [Program], by name. A scalar or a dim is a [Number], and
// may be left out if it has a default. A call updates the slice of a writable input.
type Inputs map[string]HostTensor

// Outputs hold the memory of each output of a [Program], by name.
type Outputs map[string]HostTensor

// Shapes hold the shape of each input, or each output, of a [Program], by name.
type Shapes map[string][]int

// Dims hold the value of each symbolic dim of a [Program], by name. One that is itself an input may
// be left out, unless an output's shape is asked for and holds it: it counts as its upper bound.
type Dims map[string]int

// Memory counts the bytes that a call of a [Program] uses.
type Memory struct {
	Weights int64 // captured tensors, and what is prepared from them
	Arena   int64 // intermediates, for each concurrent call
	Outputs int64
}

// Run runs the program on the inputs' own slices and returns new outputs. Once ctx is done, the
// call ends with the context's error: while it waits for its turn, before a loop's next trip, or
// between steps if it has not yet changed state. It starts no goroutine unless that happens.
func (p *Program) Run(ctx context.Context, inputs Inputs) (Outputs, error) {
	if err := p.room.enter(ctx); err != nil {
		return nil, err
	}
	defer p.room.leave()
	c := p.newCall()
	defer c.finish()
	if err := c.lendInputs(inputs, orAlignedCopy); err != nil {
		return nil, err
	}
	if err := c.sizeOutputs(); err != nil {
		return nil, err
	}
	outputs := make(Outputs, len(p.outputs))
	for i, spec := range p.outputs {
		output, err := allocate(spec.DType, sizes(&c.outputs[i].Spec))
		if err == nil {
			err = output.lend(&c.outputs[i], c.pinner())
		}
		if err != nil {
			return nil, inArgument("output", spec.Name, err)
		}
		outputs[spec.Name] = output
	}
	if err := c.run(ctx); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is like [Program.Run], but writes to the caller's slices. Each must have its output's
// dtype and shape, and overlap no input and no other output. With a context that cannot end, it
// makes no garbage, even if the maps and tensors are literals in the call.
func (p *Program) RunInto(ctx context.Context, outputs Outputs, inputs Inputs) error {
	if err := p.room.enter(ctx); err != nil {
		return err
	}
	defer p.room.leave()
	c := p.newCall()
	defer c.finish()
	if err := c.lendInputs(inputs, orAlignedCopy); err != nil {
		return err
	}
	if err := c.lendOutputs(outputs); err != nil {
		return err
	}
	return c.run(ctx)
}

// OutputShapes returns the shapes that inputs of these shapes give. It runs nothing.
func (p *Program) OutputShapes(inputs Shapes) (Shapes, error) {
	c := p.newCall()
	defer c.finish()
	if err := c.describeInputs(inputs); err != nil {
		return nil, err
	}
	if err := c.sizeOutputs(); err != nil {
		return nil, err
	}
	return c.outputShapes(), nil
}

// OutputShapesFor is like [Program.OutputShapes], from the values of the dims.
func (p *Program) OutputShapesFor(dims Dims) (Shapes, error) {
	c := p.newCall()
	defer c.finish()
	names, values, err := dims.native()
	if err == nil {
		err = check(native.Rd_program_size_outputs_for(p.handle, names, values, int64(len(dims)),
			unsafe.SliceData(c.outputs), int64(len(c.outputs)), c.failure), c.failure)
	}
	if err != nil {
		return nil, err
	}
	return c.outputShapes(), nil
}

// Memory returns the bytes that a call on inputs of these shapes uses. It runs nothing.
func (p *Program) Memory(inputs Shapes) (Memory, error) {
	c := p.newCall()
	defer c.finish()
	if err := c.describeInputs(inputs); err != nil {
		return Memory{}, err
	}
	memory := native.Memory{Size: unsafe.Sizeof(native.Memory{})}
	code := native.Rd_program_memory(
		p.handle, unsafe.SliceData(c.inputs), int64(len(c.inputs)), &memory, c.failure)
	return Memory{memory.Weights, memory.Arena, memory.Outputs}, check(code, c.failure)
}

// MemoryFor is like [Program.Memory], from the values of the dims.
func (p *Program) MemoryFor(dims Dims) (Memory, error) {
	defer runtime.KeepAlive(p)
	names, values, err := dims.native()
	if err != nil {
		return Memory{}, err
	}
	memory := native.Memory{Size: unsafe.Sizeof(native.Memory{})}
	var failure native.Error
	code := native.Rd_program_memory_for(p.handle, names, values, int64(len(dims)), &memory, &failure)
	return Memory{memory.Weights, memory.Arena, memory.Outputs}, check(code, &failure)
}

// native returns the names, one a line, and their values.
func (d Dims) native() (names *byte, values *int64, err error) {
	sorted, numbers := slices.Sorted(maps.Keys(d)), make([]int64, len(d))
	for i, name := range sorted {
		numbers[i] = int64(d[name])
	}
	names, err = dimNames(sorted)
	return names, unsafe.SliceData(numbers), err
}

func dimNames(names []string) (*byte, error) {
	for _, name := range names {
		if strings.Contains(name, "\n") {
			return nil, errorf(ErrValue, "the dim's name %q holds a line break", name)
		}
	}
	return cString(strings.Join(names, "\n"))
}

// A call holds what C sees during one use of a program, and keeps the program reachable.
type call struct {
	program         *Program
	inputs, outputs []native.Array
	numbers         []uint64 // The memory of each input that is a Number.
	failure         *native.Error
	pinners         []runtime.Pinner
	pinned          int
}

var idleCalls = sync.Pool{New: func() any { return &call{failure: new(native.Error)} }}

func (p *Program) newCall() *call {
	c := idleCalls.Get().(*call)
	c.program = p
	c.inputs = blankArrays(c.inputs, p.inputs)
	c.outputs = blankArrays(c.outputs, p.outputs)
	c.numbers = slices.Grow(c.numbers[:0], len(p.inputs))[:len(p.inputs)]
	return c
}

func blankArrays(reused []native.Array, specs []Spec) []native.Array {
	arrays := slices.Grow(reused[:0], len(specs))[:len(specs)]
	for i, spec := range specs {
		arrays[i].Device, arrays[i].Rank = spec.Device.number, int64(native.RD_RANK_ABSENT)
	}
	return arrays
}

func (c *call) finish() {
	clear(c.inputs)
	clear(c.outputs)
	for i := range c.pinners {
		c.pinners[i].Unpin()
	}
	c.pinned = 0
	c.program = nil
	idleCalls.Put(c)
}

// pinner returns one for the next pin. A Pinner allocates on each use once it holds more than a few.
func (c *call) pinner() *runtime.Pinner {
	const pinsForEach = 4
	index := c.pinned / pinsForEach
	if c.pinned++; index == len(c.pinners) {
		c.pinners = append(c.pinners, runtime.Pinner{})
	}
	return &c.pinners[index]
}

// A placement says what becomes of an input that is not aligned to its elements.
type placement bool

const (
	inPlace       placement = false
	orAlignedCopy placement = true
)

func (c *call) lendInputs(inputs Inputs, place placement) error {
	return each("input", c.program.inputs, inputs, func(i int, input HostTensor) error {
		array := &c.inputs[i]
		switch {
		case input.isNumber:
			c.lendNumber(i, input.dtype, input.number)
			return nil
		case input.holdsNumber:
			input.holdsNumber = false
			defer func() { array.Rank = int64(native.RD_RANK_NUMBER) }()
		case place == orAlignedCopy && c.program.inputs[i].Kind != WritableKind: // A copy would take the writes.
			input = input.aligned()
		}
		return input.lend(array, c.pinner())
	})
}

// lendOutputs follows lendInputs.
func (c *call) lendOutputs(outputs Outputs) error {
	if err := c.sizeOutputs(); err != nil {
		return err
	}
	return each("output", c.program.outputs, outputs, func(i int, output HostTensor) error {
		array := &c.outputs[i]
		if dtype := dtypeOf(array.DType); output.dtype != dtype {
			return errorf(ErrType, "expected %v, got %v", dtype, output.dtype)
		}
		if err := checkShape(&array.Spec, output.sizes()); err != nil {
			return err
		}
		return output.lend(array, c.pinner())
	})
}

func checkShape(wanted *native.Spec, shape []int) error {
	same := func(got int, wanted int64) bool { return int64(got) == wanted }
	if slices.EqualFunc(shape, wanted.Shape[:wanted.Rank], same) {
		return nil
	}
	return errorf(ErrValue, "expected shape %v, got %v", sizes(wanted), cloneSizes(shape))
}

func (c *call) lendNumber(i int, dtype DType, bits uint64) {
	array := &c.inputs[i]
	c.numbers[i] = bits
	array.DType, array.Rank = dtype.number(), int64(native.RD_RANK_NUMBER)
	array.Data, array.Bytes = (*byte)(unsafe.Pointer(&c.numbers[i])), int64(unsafe.Sizeof(bits))
	c.pinner().Pin(array.Data)
}

// describeInputs takes the shapes of the tensors. No shape depends on a scalar.
func (c *call) describeInputs(shapes Shapes) error {
	var tensors []Spec
	var places []int
	for i, spec := range c.program.inputs {
		if spec.Kind == ScalarKind {
			c.lendNumber(i, spec.DType, 0)
		} else if spec.Kind != DimKind {
			tensors, places = append(tensors, spec), append(places, i)
		}
	}
	return each("input", tensors, shapes, func(i int, shape []int) error {
		_, err := describe(&c.inputs[places[i]].Spec, tensors[i].DType, shape)
		return err
	})
}

func (c *call) outputShapes() Shapes {
	shapes := make(Shapes, len(c.outputs))
	for i, spec := range c.program.outputs {
		shapes[spec.Name] = sizes(&c.outputs[i].Spec)
	}
	return shapes
}

func (c *call) run(ctx context.Context) error {
	canceller, err := follow(ctx)
	if err != nil {
		return err
	}
	defer canceller.close()
	return c.runUntil(canceller)
}

func (c *call) runUntil(canceller canceller) error {
	code := native.Rd_program_run_until(c.program.handle, canceller.handle, unsafe.SliceData(c.inputs),
		int64(len(c.inputs)), unsafe.SliceData(c.outputs), int64(len(c.outputs)), c.failure)
	return check(code, c.failure)
}

// sizeOutputs works out the outputs' specs.
func (c *call) sizeOutputs() error {
	code := native.Rd_program_size_outputs(c.program.handle, unsafe.SliceData(c.inputs),
		int64(len(c.inputs)), unsafe.SliceData(c.outputs), int64(len(c.outputs)), c.failure)
	return check(code, c.failure)
}

// each visits the value for each spec in turn. The values must have exactly the specs' names, but
// may lack one that has a default.
func each[V any](role string, specs []Spec, values map[string]V, visit func(int, V) error) error {
	found, isMissing := 0, false
	for i := range specs {
		if value, ok := values[specs[i].Name]; !ok {
			isMissing = isMissing || specs[i].Default == nil
		} else if err := visit(i, value); err != nil {
			return inArgument(role, specs[i].Name, err)
		} else {
			found++
		}
	}
	if !isMissing && found == len(values) {
		return nil
	}
	var wanted, got []string
	for _, spec := range specs {
		wanted = append(wanted, spec.Name)
	}
	for name := range values {
		got = append(got, name)
	}
	slices.Sort(got)
	return errorf(ErrType, "expected the %ss %q, got %q", role, wanted, got)
}

func inArgument(role, name string, err error) error {
	return fmt.Errorf("%w, in %s %q", err, role, name)
}

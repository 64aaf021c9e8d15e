package rondel

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"rondel/internal/native"
)

// Inputs hold the data for each input of a [Program], by name.
type Inputs map[string]HostTensor

// Outputs hold the memory of each output of a [Program], by name.
type Outputs map[string]HostTensor

// Shapes hold the shape of each input, or each output, of a [Program], by name.
type Shapes map[string][]int

// Memory counts the bytes that a call of a [Program] uses.
type Memory struct {
	Weights int64 // captured tensors, and what is prepared from them
	Arena   int64 // intermediates, for each concurrent call
	Outputs int64
}

// Run runs the program on the inputs' own slices and returns new outputs. If ctx is already done,
// it runs nothing and returns the context's error.
func (p *Program) Run(ctx context.Context, inputs Inputs) (Outputs, error) {
	c := p.newCall()
	defer c.finish()
	if err := c.start(ctx, inputs); err != nil {
		return nil, err
	}
	outputs := make(Outputs, len(p.outputs))
	for i, spec := range p.outputs {
		output, err := allocate(spec.DType, sizes(&c.outputs[i].Spec))
		if err == nil {
			err = output.lend(&c.outputs[i], &c.pinner)
		}
		if err != nil {
			return nil, inArgument("output", spec.Name, err)
		}
		outputs[spec.Name] = output
	}
	if err := c.invoke(native.Rd_program_run); err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is like [Program.Run], but writes to the caller's slices. Each must have its output's
// dtype and shape, and overlap no input and no other output.
func (p *Program) RunInto(ctx context.Context, outputs Outputs, inputs Inputs) error {
	c := p.newCall()
	defer c.finish()
	if err := c.start(ctx, inputs); err != nil {
		return err
	}
	err := each("output", p.outputs, outputs, func(i int, output HostTensor) error {
		array := &c.outputs[i]
		if dtype := p.outputs[i].DType; output.dtype != dtype {
			return errorf(ErrType, "expected %v, got %v", dtype, output.dtype)
		}
		same := func(got int, wanted int64) bool { return int64(got) == wanted }
		if !slices.EqualFunc(output.shape, array.Shape[:array.Rank], same) {
			return errorf(ErrValue, "expected shape %v, got %v", sizes(&array.Spec), output.shape)
		}
		return output.lend(array, &c.pinner)
	})
	if err != nil {
		return err
	}
	return c.invoke(native.Rd_program_run)
}

// OutputShapes returns the shapes that inputs of these shapes give. It runs nothing.
func (p *Program) OutputShapes(inputs Shapes) (Shapes, error) {
	c := p.newCall()
	defer c.finish()
	if err := c.describeInputs(inputs); err != nil {
		return nil, err
	}
	if err := c.invoke(native.Rd_program_size_outputs); err != nil {
		return nil, err
	}
	outputs := make(Shapes, len(p.outputs))
	for i, spec := range p.outputs {
		outputs[spec.Name] = sizes(&c.outputs[i].Spec)
	}
	return outputs, nil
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

// A call holds what C sees during one use of a program, and keeps the program reachable.
type call struct {
	program         *Program
	inputs, outputs []native.Array
	failure         *native.Error
	pinner          runtime.Pinner
}

var idleCalls = sync.Pool{New: func() any { return &call{failure: new(native.Error)} }}

func (p *Program) newCall() *call {
	c := idleCalls.Get().(*call)
	c.program = p
	c.inputs = blankArrays(c.inputs, p.inputs)
	c.outputs = blankArrays(c.outputs, p.outputs)
	return c
}

func blankArrays(reused []native.Array, specs []Spec) []native.Array {
	arrays := slices.Grow(reused[:0], len(specs))[:len(specs)]
	for i, spec := range specs {
		arrays[i].Device = spec.Device.number
	}
	return arrays
}

func (c *call) finish() {
	clear(c.inputs)
	clear(c.outputs)
	c.pinner.Unpin()
	c.program = nil
	idleCalls.Put(c)
}

// start lends the inputs and works out the outputs' specs.
func (c *call) start(ctx context.Context, inputs Inputs) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := each("input", c.program.inputs, inputs, func(i int, input HostTensor) error {
		return input.aligned().lend(&c.inputs[i], &c.pinner)
	})
	if err != nil {
		return err
	}
	return c.invoke(native.Rd_program_size_outputs)
}

func (c *call) describeInputs(shapes Shapes) error {
	return each("input", c.program.inputs, shapes, func(i int, shape []int) error {
		_, err := describe(&c.inputs[i].Spec, c.program.inputs[i].DType, shape)
		return err
	})
}

type nativeRun func(int64, *native.Array, int64, *native.Array, int64, *native.Error) native.Rd_code

func (c *call) invoke(run nativeRun) error {
	code := run(c.program.handle, unsafe.SliceData(c.inputs), int64(len(c.inputs)),
		unsafe.SliceData(c.outputs), int64(len(c.outputs)), c.failure)
	return check(code, c.failure)
}

// each visits the value for each spec in turn. The values must have exactly the specs' names.
func each[V any](role string, specs []Spec, values map[string]V, visit func(int, V) error) error {
	matched := len(values) == len(specs)
	for i := 0; matched && i < len(specs); i++ {
		var value V
		if value, matched = values[specs[i].Name]; matched {
			if err := visit(i, value); err != nil {
				return inArgument(role, specs[i].Name, err)
			}
		}
	}
	if matched {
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

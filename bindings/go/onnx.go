package rondel

import (
	"maps"
	"slices"
	"unsafe"

	"rondel/internal/native"
)

// Bounds are the least and the greatest size of a dynamic axis. Equal ones fix it.
type Bounds struct{ Min, Max int }

// ONNXOptions configure [LoadONNX]. The zero value is the default.
type ONNXOptions struct {
	LoadOptions
	// Dims bounds some of the model's dynamic axes, by name. The others may have any size.
	Dims map[string]Bounds
}

// LoadONNX compiles an ONNX model, whose dynamic axes become symbolic dims. The file holds no code
// and needs no trust, and its external data must lie in its folder. A model with operators that
// Rondel lacks gives one [ErrUnsupported] that lists them all.
func LoadONNX(path string) (*Program, error) { return ONNXOptions{}.Load(path) }

// LoadONNXBytes is like [LoadONNX], from the bytes of a model that has no external data.
func LoadONNXBytes(model []byte) (*Program, error) { return ONNXOptions{}.LoadBytes(model) }

// Load is like [LoadONNX].
func (o ONNXOptions) Load(path string) (*Program, error) {
	file, err := cString(path)
	if err != nil {
		return nil, err
	}
	names, bounds, err := o.nativeDims()
	if err != nil {
		return nil, err
	}
	return o.open(func(options *native.LoadOptions, failure *native.Error) int64 {
		return native.Rd_program_load_onnx(
			file, options, names, unsafe.SliceData(bounds), int64(len(bounds)), failure)
	})
}

// LoadBytes is like [LoadONNXBytes].
func (o ONNXOptions) LoadBytes(model []byte) (*Program, error) {
	names, bounds, err := o.nativeDims()
	if err != nil {
		return nil, err
	}
	return o.open(func(options *native.LoadOptions, failure *native.Error) int64 {
		return native.Rd_program_load_onnx_bytes(unsafe.SliceData(model), int64(len(model)),
			options, names, unsafe.SliceData(bounds), int64(len(bounds)), failure)
	})
}

func (o ONNXOptions) nativeDims() (names *byte, bounds []int64, err error) {
	sorted := slices.Sorted(maps.Keys(o.Dims))
	for _, name := range sorted {
		bounds = append(bounds, int64(o.Dims[name].Min), int64(o.Dims[name].Max))
	}
	names, err = dimNames(sorted)
	return names, bounds, err
}

// Specializes reports whether the values of an input decide a shape, so that the model is compiled
// for each such value that it meets. Its [Program.Outputs] then have nil shapes, and what needs one
// graph, such as [Program.Save], is an [ErrUnsupported].
func (p *Program) Specializes() bool { return p.specializes }

// Specialize returns the ordinary program that would serve a call with these inputs, which the
// caller closes. It does not take the inputs whose values it has built in.
func (p *Program) Specialize(inputs Inputs) (*Program, error) {
	c := p.newCall()
	defer c.finish()
	if err := c.lendInputs(inputs, orAlignedCopy); err != nil {
		return nil, err
	}
	s := NewScope()
	defer s.Close()
	handle := native.Rd_program_specialize(
		p.handle, unsafe.SliceData(c.inputs), int64(len(c.inputs)), c.failure)
	if handle == 0 {
		return nil, check(native.Rd_code(c.failure.Code), c.failure)
	}
	return newProgram(s, handle)
}

package rondel

import (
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
	cleanup         runtime.Cleanup
}

// CompileOptions configure [Compile]. The zero value is the default.
type CompileOptions struct {
	// OutputNames name the body's results. Without them they are output0, output1 and so on.
	OutputNames []string
	// Target is "x86-64-v3" or "x86-64-v4". Empty is the best that this CPU runs.
	Target string
	// Interpret runs the program on the slow reference interpreter.
	Interpret bool
}

// Compile runs body once, on tensors that stand for the inputs, and compiles what it records. Other
// tensors that the body reads or writes are read or written by each call of the program.
func Compile(body Func, inputs ...Spec) (*Program, error) {
	return CompileOptions{}.Compile(body, inputs...)
}

// Compile is like the function [Compile].
func (o CompileOptions) Compile(body Func, inputs ...Spec) (*Program, error) {
	s := NewScope()
	defer s.Close()
	if !o.begin(s) {
		return nil, s.Err()
	}
	err := s.record(func() {
		in := make([]Tensor, len(inputs))
		for i, input := range inputs {
			name, spec := s.optionalText(input.Name), s.nativeSpec(input)
			in[i].handle = native.Rd_compile_input(s.live(), name, spec)
		}
		if s.Err() == nil {
			o.declareOutputs(s, body(s, in...))
		}
	})
	if err != nil {
		return nil, err
	}
	return newProgram(s, native.Rd_compile_end(s.handle))
}

func (o CompileOptions) begin(s *Scope) bool {
	options := native.CompileOptions{Target: s.optionalText(o.Target), Interpret: cBool(o.Interpret)}
	options.Size = unsafe.Sizeof(options)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(options.Target)
	return native.Rd_compile_begin(s.live(), &options) == native.RD_OK
}

func (o CompileOptions) declareOutputs(s *Scope, results []Tensor) {
	names := o.OutputNames
	if len(names) == 0 {
		names = make([]string, len(results))
	} else if len(names) != len(results) {
		s.Fail(errorf(ErrValue, "compile: %d output names for %d results", len(names), len(results)))
		return
	}
	for i, result := range results {
		name := s.optionalText(names[i])
		native.Rd_compile_output(s.live(), name, result.handle)
	}
}

// newProgram takes over a handle, unless making it left an error on s.
func newProgram(s *Scope, handle int64) (*Program, error) {
	p := &Program{handle: handle}
	p.inputs = p.specs(s, native.RD_PROGRAM_INPUTS)
	p.outputs = p.specs(s, native.RD_PROGRAM_OUTPUTS)
	p.kernelCount = p.count(s, native.RD_PROGRAM_KERNELS)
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
		specs[i] = specOf(&spec)
		specs[i].Name = native.String(native.Rd_program_name(s.live(), p.handle, int64(part), int64(i)))
	}
	return specs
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

// KernelCount returns how many kernels each call runs.
func (p *Program) KernelCount() int { return p.kernelCount }

// Text returns the program's graph.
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
	native.Rd_program_call(s.live(), p.handle, first, count)
	return s.results()
}

func cloneSpecs(specs []Spec) []Spec {
	clones := slices.Clone(specs)
	for i := range clones {
		clones[i].Shape = slices.Clone(clones[i].Shape)
	}
	return clones
}

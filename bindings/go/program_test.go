package rondel

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"testing"
	"time"
)

// compileStep returns a program that writes row times scale at a position of the caller's cache.
func compileStep(t *testing.T) (*Program, []Spec) {
	t.Helper()
	position, err := NewDim("position", 0, 2)
	wantError(t, err, nil)
	specs := []Spec{
		{Name: "cache", Kind: WritableKind, DType: Float32, Shape: Shape{3, 2}},
		{Name: "at", Kind: DimKind, DType: Int64, Shape: Shape{}, Dim: position},
		{Name: "row", DType: Float32, Shape: Shape{2}},
		{Name: "scale", Kind: ScalarKind, DType: Float32, Shape: Shape{}, Default: 0.5},
	}
	program, err := CompileOptions{OutputNames: []string{"sum"}}.Compile(
		func(s *Scope, in ...Tensor) []Tensor {
			s.SetItem(in[0], Index{position}, s.Multiply(in[1], in[2]))
			return []Tensor{s.Sum(in[0])}
		}, specs...)
	wantError(t, err, nil)
	t.Cleanup(func() { program.Close() })
	return program, specs
}

func reloaded(t *testing.T, program *Program, options LoadOptions) *Program {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.rondel")
	wantError(t, program.Save(path), nil)
	loaded, err := options.Load(path)
	wantError(t, err, nil)
	t.Cleanup(func() { loaded.Close() })
	return loaded
}

func TestSpecsComeBackFromAFile(t *testing.T) {
	program, specs := compileStep(t)
	wantEqual(t, reloaded(t, program, LoadOptions{}).Inputs(), specs)
}

// leastGarbage takes the best of many calls, as the race detector makes a pool drop items at random.
func leastGarbage(call func()) float64 {
	least := math.Inf(1)
	for range 50 {
		least = min(least, testing.AllocsPerRun(1, call))
	}
	return least
}

func TestManyInputsMakeNoGarbage(t *testing.T) {
	var specs []Spec
	inputs, outputs := Inputs{}, Outputs{"output0": Float32s(make([]float32, 20), 20)}
	for i := range 20 {
		specs = append(specs, Spec{Name: fmt.Sprint("x", i), DType: Float32, Kind: ScalarKind})
	}
	program, err := Compile(func(s *Scope, in ...Tensor) []Tensor { return []Tensor{s.Stack(in)} }, specs...)
	wantError(t, err, nil)
	defer program.Close()
	wantEqual(t, leastGarbage(func() {
		for i, spec := range specs {
			inputs[spec.Name] = Number(float64(i) + 0.5)
		}
		wantError(t, program.RunInto(background, outputs, inputs), nil)
	}), 0.0)
	stacked, _ := Elements[float32](outputs["output0"])
	wantEqual(t, stacked[19], float32(19.5))
}

func TestRunIntoMakesNoGarbage(t *testing.T) {
	program, _ := compileStep(t)
	cache, sum := make([]float32, 6), make([]float32, 1)
	inputs := Inputs{"cache": Float32s(cache, 3, 2), "row": Float32s([]float32{2, 4}, 2)}
	outputs := Outputs{"sum": Float32s(sum)}
	for position := range 3 {
		wantEqual(t, leastGarbage(func() {
			inputs["at"] = Number(position)
			wantError(t, program.RunInto(background, outputs, inputs), nil)
		}), 0.0)
	}
	wantEqual(t, cache, []float32{1, 2, 1, 2, 1, 2})
	wantEqual(t, sum, []float32{9})
}

func TestAWritableInputIsNeverCopied(t *testing.T) {
	program, _ := compileStep(t)
	crooked := FromBytes(Float32, alignedBytes(25)[1:], 3, 2)
	_, err := program.Run(background,
		Inputs{"cache": crooked, "at": Number(0), "row": Float32s([]float32{1, 2}, 2)})
	wantError(t, err, ErrValue, "cache", "aligned")
}

func TestACallerThatWaitsWatchesItsContext(t *testing.T) {
	program := reloaded(t, compileDouble(t), LoadOptions{MaxConcurrency: 1})
	inputs := Inputs{"x": Float32s([]float32{1}, 1)}
	program.room <- struct{}{}
	ctx, cancel := context.WithTimeout(background, time.Millisecond)
	defer cancel()
	_, err := program.Run(ctx, inputs)
	wantError(t, err, context.DeadlineExceeded)
	<-program.room
	_, err = program.Run(background, inputs)
	wantError(t, err, nil)
}

func TestStructsAndTypedContainersNest(t *testing.T) {
	type Scores struct {
		Best  Tensor
		Ranks map[int][]Tensor
		Note  *string
	}
	program, err := CompileNested(func(s *Scope, in ...Tensor) Nested {
		return &Scores{Best: s.Max(in[0]), Ranks: map[int][]Tensor{7: {in[0]}}}
	}, Spec{Name: "x", DType: Int64, Shape: Shape{2}})
	wantError(t, err, nil)
	defer program.Close()
	outputs, err := program.Run(background, Inputs{"x": Int64s([]int64{3, 5}, 2)})
	wantError(t, err, nil)
	wantEqual(t, outputs["Ranks.7.0"], Int64s([]int64{3, 5}, 2))
	nested, err := program.Nest(outputs)
	wantError(t, err, nil)
	wantEqual(t, nested, Record{"Scores", map[string]any{
		"Best": outputs["Best"], "Ranks": map[any]any{7: []any{outputs["Ranks.7.0"]}}, "Note": nil,
	}})
}

func TestResultsAndSpecsThatOnlyGoCanGetWrong(t *testing.T) {
	cycle := []any{nil, nil}
	cycle[0], cycle[1] = cycle, cycle
	var pointer any
	pointer = &pointer
	for _, c := range []struct {
		result   Nested
		spec     Spec
		kind     error
		fragment string
	}{
		{cycle, Spec{DType: Bool}, ErrValue, "deep"},
		{pointer, Spec{DType: Bool}, ErrType, "cannot return"},
		{make(chan int), Spec{DType: Bool}, ErrType, "chan int"},
		{struct{ hidden Tensor }{}, Spec{DType: Bool}, ErrType, "hidden"},
		{nil, Spec{DType: Bool, Default: true}, ErrType, "Default"},
		{nil, Spec{DType: Bool, Kind: ScalarKind, Shape: Shape{1}}, ErrType, "Shape"},
		{nil, Spec{DType: Bool, Kind: ScalarKind, Default: "yes"}, ErrType, "string"},
		{nil, Spec{Kind: DimKind}, ErrType, "Dim"},
		{nil, Spec{DType: Bool, Kind: 9}, ErrValue, "Kind"},
	} {
		_, err := CompileNested(func(*Scope, ...Tensor) Nested { return c.result }, c.spec)
		wantError(t, err, c.kind, c.fragment)
	}
}

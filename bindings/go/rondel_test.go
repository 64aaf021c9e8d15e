package rondel

import (
	"context"
	"errors"
	"io"
	"math"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var background = context.Background()

func newTestScope(t *testing.T) *Scope {
	s := NewScope()
	t.Cleanup(func() { s.Close() })
	return s
}

func double(s *Scope, in ...Tensor) []Tensor { return []Tensor{s.Multiply(in[0], 2)} }

// compileDouble returns a program from x to y, both float32 vectors of one symbolic length.
func compileDouble(t *testing.T) *Program {
	t.Helper()
	n, err := NewDim("n", 0, 1<<20)
	wantError(t, err, nil)
	program, err := CompileOptions{OutputNames: []string{"y"}}.Compile(
		double, Spec{Name: "x", DType: Float32, Shape: Shape{n}})
	wantError(t, err, nil)
	t.Cleanup(func() { program.Close() })
	return program
}

func wantError(t *testing.T, err, kind error, fragments ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v", err, kind)
	}
	for _, fragment := range fragments {
		if !strings.Contains(err.Error(), fragment) {
			t.Errorf("error %q does not mention %q", err, fragment)
		}
	}
}

func wantEqual(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantElements[T Element](t *testing.T, s *Scope, x Tensor, want ...T) {
	t.Helper()
	got, err := Read[T](s, x)
	wantError(t, err, nil)
	wantEqual(t, got, want)
}

func roundTrip[T Element](t *testing.T, host func([]T, ...int) HostTensor, name string, data ...T) {
	t.Helper()
	s := newTestScope(t)
	x := s.FromHost(host(data, len(data)))
	wantEqual(t, s.DType(x).String(), name)
	wantElements(t, s, x, data...)
}

func TestEveryDTypeCrosses(t *testing.T) {
	roundTrip(t, Bools, "bool", true, false)
	roundTrip(t, Int8s, "int8", math.MinInt8, 1)
	roundTrip(t, Int16s, "int16", math.MinInt16, 1)
	roundTrip(t, Int32s, "int32", math.MinInt32, 1)
	roundTrip(t, Int64s, "int64", math.MinInt64, 1)
	roundTrip(t, Uint8s, "uint8", math.MaxUint8, 1)
	roundTrip(t, Uint16s, "uint16", math.MaxUint16, 1)
	roundTrip(t, Uint32s, "uint32", math.MaxUint32, 1)
	roundTrip(t, Uint64s, "uint64", math.MaxUint64, 1)
	roundTrip(t, Float16s, "float16", 0x3c00, 1)
	roundTrip(t, BFloat16s, "bfloat16", 0x3f80, 1)
	roundTrip(t, Float32s, "float32", math.MaxFloat32, 1)
	roundTrip(t, Float64s, "float64", math.MaxFloat64, 1)
}

func TestTheFirstErrorSticks(t *testing.T) {
	s := newTestScope(t)
	x := s.Ones(Shape{2})
	s.Add(x, s.Ones(Shape{3}))
	s.Add(x, "a later mistake")
	s.Assign(x, 5)
	_, err := s.Unstack(x)
	wantError(t, err, ErrValue, "add")
	wantError(t, s.TakeErr(), ErrValue, "add")

	s.Add(x, "text")
	s.Assign(x, 5)
	wantError(t, s.TakeErr(), ErrType, "add", "string")
	wantElements[float32](t, s, x, 1, 1)
}

func TestMistakesThatOnlyGoCanMake(t *testing.T) {
	s := newTestScope(t)
	x := s.Ones(Shape{2})
	cycle := []any{nil, nil}
	cycle[0], cycle[1] = cycle, cycle
	for _, c := range []struct {
		mistake  func()
		kind     error
		fragment string
	}{
		{func() { s.Abs(Tensor{}) }, ErrClosed, ""},
		{func() { s.Add(x, nil) }, ErrType, "nil"},
		{func() { s.Full(Shape{2}, Float32) }, ErrType, "DType"},
		{func() { s.Gelu(x, WithApproximate("fast")) }, ErrValue, "tanh"},
		{func() { s.GetItem(x, Index{cycle}) }, ErrValue, "deep"},
		{func() { s.DimAdd(1, 0.5) }, ErrType, "float64"},
		{func() { s.DimAdd(1, math.MinInt64) }, ErrValue, "size"},
		{func() { s.Size(x, 1) }, ErrValue, "axis 1"},
		{func() { s.FromHost(HostTensor{}) }, ErrType, "not a dtype"},
		{func() { s.FromHost(Float32s([]float32{1}, 2)) }, ErrValue, "8 bytes"},
		{func() { s.FromHost(Float32s([]float32{1, 2})) }, ErrValue, "4 bytes"},
		{func() { s.FromHost(Float32s([]float32{1}, -1, -1)) }, ErrValue, "negative"},
		{func() { s.FromHost(Float32s(nil, 1<<31, 1<<31)) }, ErrValue, "overflows"},
		{func() { s.FromHost(Float32s(nil, make([]int, 17)...)) }, ErrValue, "rank 17"},
		{func() { s.ToHost(s.BroadcastTo(x, Shape{1 << 44, 2})) }, ErrMemory, "bytes"},
		{func() { s.LoadSafetensors("a\x00b") }, ErrValue, "NUL"},
		{func() { Read[int32](s, x) }, ErrType, "float32"},
	} {
		c.mistake()
		wantError(t, s.TakeErr(), c.kind, c.fragment)
	}
}

func TestUseAfterClose(t *testing.T) {
	s, other := NewScope(), newTestScope(t)
	kept, dropped := s.Keep(s.Ones(Shape{1})), s.Ones(Shape{1})
	export, err := s.ToDLPack(kept)
	wantError(t, err, nil)
	f, program := Jit(double), compileDouble(t)
	wantError(t, s.Close(), nil)
	wantElements[float32](t, other, kept, 1)
	wantError(t, errors.Join(kept.Close(), export.Close(), f.Close(), program.Close()), nil)

	live := other.Ones(Shape{1})
	s.Abs(live)
	wantError(t, s.Err(), ErrClosed)
	for _, use := range []func(){
		func() { other.Abs(kept) },
		func() { other.Abs(dropped) },
		func() { other.FromDLPack(export) },
		func() { f.Call(other, live) },
		func() { program.Call(other, live) },
	} {
		use()
		wantError(t, other.TakeErr(), ErrClosed)
	}
	_, err = program.Run(background, Inputs{"x": Float32s(nil, 0)})
	wantError(t, err, ErrClosed)
	for _, closer := range []io.Closer{s, kept, export, f, program} {
		wantError(t, closer.Close(), ErrClosed)
	}
}

func TestABodyThatGivesUpAbortsItsCapture(t *testing.T) {
	s := newTestScope(t)
	x := s.Ones(Shape{1})
	reason := errors.New("the body's own error")
	var giveUp func(s *Scope)
	f := JitOptions{FullGraph: true}.Jit(func(s *Scope, in ...Tensor) []Tensor {
		results := double(s, in...)
		giveUp(s)
		return results
	})
	defer f.Close()
	handles := ReadCounters().HandlesLive

	giveUp = func(s *Scope) { s.Fail(reason) }
	f.Call(s, x)
	wantError(t, s.TakeErr(), reason)
	for _, giveUp = range []func(*Scope){
		func(*Scope) { panic(reason) },
		func(*Scope) { runtime.Goexit() },
	} {
		returned := make(chan bool, 2)
		go func() {
			defer func() { _ = recover(); returned <- false }()
			f.Call(s, x)
			returned <- true
		}()
		wantEqual(t, <-returned, false)
	}
	wantEqual(t, ReadCounters().HandlesLive, handles)
	// Reading would be an error if a full-graph capture were still open.
	wantElements[float32](t, s, s.Add(x, 1), 2)
}

func TestGoroutinesShareAJitAndAProgram(t *testing.T) {
	f, program := Jit(double), compileDouble(t)
	defer f.Close()
	handles := ReadCounters().HandlesLive
	var group sync.WaitGroup
	for worker := range 8 {
		group.Add(1)
		go func() {
			defer group.Done()
			for round := range 50 {
				x := slices.Repeat([]float32{float32(round)}, worker+1)
				want := slices.Repeat([]float32{float32(2 * round)}, worker+1)
				s := NewScope()
				out, err := f.Call(s, s.FromHost(Float32s(x, len(x))))
				if err == nil {
					var got []float32
					got, err = Read[float32](s, out[0])
					wantEqual(t, got, want)
				}
				wantEqual(t, errors.Join(err, s.Close()), nil)

				y := make([]float32, len(x))
				err = program.RunInto(background,
					Outputs{"y": Float32s(y, len(y))}, Inputs{"x": Float32s(x, len(x))})
				wantEqual(t, err, nil)
				wantEqual(t, y, want)
			}
		}()
	}
	group.Wait()
	stats, err := f.Stats()
	wantError(t, err, nil)
	wantEqual(t, stats.Captures+stats.Replays, int64(400))
	wantEqual(t, ReadCounters().HandlesLive, handles)
}

func TestRunIntoChecksBeforeItWrites(t *testing.T) {
	program := compileDouble(t)
	x, y := Float32s([]float32{1, 2}, 2), make([]float32, 2)
	inputs, outputs := Inputs{"x": x}, Outputs{"y": Float32s(y, 2)}
	cancelled, cancel := context.WithCancel(background)
	cancel()
	wantError(t, program.RunInto(cancelled, outputs, inputs), context.Canceled)
	wantError(t, program.RunInto(background, outputs, Inputs{"z": x}), ErrType, `"x"`, `"z"`)
	wantError(t, program.RunInto(background, outputs, Inputs{"x": x, "z": x}), ErrType, `"z"`)
	wantError(t, program.RunInto(background, nil, inputs), ErrType, `"y"`)
	wantError(t, program.RunInto(background, outputs, Inputs{"x": Float32s(y, 3)}), ErrValue, `"x"`)
	into := func(y HostTensor) error { return program.RunInto(background, Outputs{"y": y}, inputs) }
	wantError(t, into(Float32s(y, 1, 2)), ErrValue, "[1 2]")
	wantError(t, into(Int32s(make([]int32, 2), 2)), ErrType, "int32")
	wantError(t, into(x), ErrValue, "overlap")
	wantEqual(t, y, []float32{0, 0})
}

func TestMisalignedBytesServeAsAnInputButNotAsAnOutput(t *testing.T) {
	program, x, y := compileDouble(t), Float32s([]float32{1, 2}, 2), make([]float32, 2)
	misaligned := FromBytes(Float32, alignedBytes(9)[1:], 2)
	copy(misaligned.Bytes(), x.Bytes())
	wantError(t, program.RunInto(background, Outputs{"y": Float32s(y, 2)}, Inputs{"x": misaligned}), nil)
	wantEqual(t, y, []float32{2, 4})
	err := program.RunInto(background, Outputs{"y": misaligned}, Inputs{"x": x})
	wantError(t, err, ErrValue, "aligned")
}

func TestSlicesMayLieBesideGoPointers(t *testing.T) {
	request := &struct {
		next    *int
		x, y    [2]float32
		tensors [1]Tensor
	}{next: new(int), x: [2]float32{1, 2}}
	x, program, s := Float32s(request.x[:], 2), compileDouble(t), newTestScope(t)
	y := Float32s(request.y[:], 2)
	wantError(t, program.RunInto(background, Outputs{"y": y}, Inputs{"x": x}), nil)
	wantEqual(t, request.y, [2]float32{2, 4})

	request.tensors[0] = s.FromHost(x)
	out, err := program.Call(s, request.tensors[:]...)
	wantError(t, err, nil)
	wantElements[float32](t, s, out[0], 2, 4)
}

func TestAProgramDescribesItself(t *testing.T) {
	program := compileDouble(t)
	n, _ := NewDim("n", 0, 1<<20)
	wantEqual(t, program.Inputs(), []Spec{{Name: "x", DType: Float32, Shape: Shape{n}}})
	wantEqual(t, program.Outputs(), []Spec{{Name: "y", DType: Float32, Shape: Shape{n}}})
	shapes, err := program.OutputShapes(Shapes{"x": {7}})
	wantError(t, err, nil)
	wantEqual(t, shapes, Shapes{"y": {7}})
	memory, err := program.Memory(Shapes{"x": {16}})
	wantError(t, err, nil)
	wantEqual(t, memory.Outputs, int64(64))
	text, err := program.Text()
	wantError(t, err, nil)
	wantEqual(t, strings.Contains(text, "float32"), true)
	wantEqual(t, program.KernelCount(), 1)
	code, err := program.Code("x86-64-v3")
	wantError(t, err, nil)
	wantEqual(t, strings.Contains(code, "ymm"), true)
}

func TestTheCollectorClosesAProgram(t *testing.T) {
	handles := ReadCounters().HandlesLive
	_, err := Compile(double, Spec{DType: Float32})
	wantError(t, err, nil)
	for tries := 0; ReadCounters().HandlesLive > handles; tries++ {
		if tries == 1000 {
			t.Fatal("the program is still open")
		}
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
	}
}

func TestDLPackChangesHands(t *testing.T) {
	s := newTestScope(t)
	export, err := s.ToDLPack(s.Arange(3))
	wantError(t, err, nil)
	managed, err := export.Detach()
	wantError(t, err, nil)
	wantError(t, export.Close(), ErrClosed)
	adopted, err := AdoptDLPack(managed)
	wantError(t, err, nil)
	defer adopted.Close()
	wantElements[int64](t, s, s.FromDLPack(adopted), 0, 1, 2)
}

func TestAMissingFileIsAnIOError(t *testing.T) {
	_, err := newTestScope(t).LoadSafetensors(filepath.Join(t.TempDir(), "absent-𝄞"))
	wantError(t, err, ErrIO, "absent-𝄞")
}

func TestOpsMakeNoGarbage(t *testing.T) {
	s := newTestScope(t)
	x, scale := s.Ones(Shape{2, 2}), 0.5
	allocations := testing.AllocsPerRun(100, func() {
		scale++
		s.Sum(s.Reshape(s.Multiply(x, scale), Shape{4, 1}), WithAxis(1), WithKeepDims(true))
	})
	wantError(t, s.Err(), nil)
	wantEqual(t, allocations, 0.0)
}

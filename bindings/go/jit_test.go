package rondel

import "testing"

func TestDynamicAxes(t *testing.T) {
	s := newTestScope(t)
	both := func(s *Scope, in ...Tensor) []Tensor { return append(double(s, in...), in[0]) }
	f := JitOptions{Dynamic: []DynamicAxis{{0, 0, "rows"}, {0, -1, "columns"}}}.Jit(both)
	defer f.Close()
	for size := 2; size < 5; size++ {
		x := s.FromHost(Float32s(make([]float32, size*7), size, 7))
		out, err := f.Call(s, x)
		wantError(t, err, nil)
		wantEqual(t, s.Shape(out[0]), Shape{size, 7})
		wantEqual(t, out[1], x)
	}
	stats, err := f.Stats()
	wantError(t, err, nil)
	wantEqual(t, stats, JitStats{Captures: 1, Replays: 2, BodyRuns: 3})

	for fragment, axis := range map[string]DynamicAxis{
		"argument 1": {1, 0, "n"}, "argument -1": {-1, 0, "n"}, "axis 1": {0, 1, "n"},
		"name": {0, 0, ""}, "NUL": {0, 0, "a\x00"},
	} {
		bad := JitOptions{Dynamic: []DynamicAxis{axis}}.Jit(double)
		_, err := bad.Call(s, s.Arange(3))
		wantError(t, err, ErrValue, fragment)
		wantError(t, s.TakeErr(), ErrValue)
		bad.Close()
	}
}

func TestTheLastCallIsAProgram(t *testing.T) {
	s := newTestScope(t)
	f := Jit(double)
	_, err := f.Program()
	wantError(t, err, ErrJit, "until it has been called")
	_, err = f.Call(s, s.FromHost(Float32s([]float32{1, 2}, 2)))
	wantError(t, err, nil)
	program, err := f.Program()
	wantError(t, err, nil)
	defer program.Close()

	f.Close()
	_, err = f.Explain()
	wantError(t, err, ErrClosed)
	out, err := program.Call(s, s.FromHost(Float32s([]float32{3, 4}, 2)))
	wantError(t, err, nil)
	wantElements[float32](t, s, out[0], 6, 8)
}

func TestAnOpAllocatesNothing(t *testing.T) {
	s := newTestScope(t)
	x := s.FromHost(Float32s([]float32{1, 2}, 2))
	scale := 1.5
	allocations := testing.AllocsPerRun(100, func() {
		scale++
		s.Relu(s.Multiply(s.Add(x, x), scale))
	})
	wantError(t, s.Err(), nil)
	wantEqual(t, allocations, 0.0)
}

package rondel

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"
	"testing"
	"time"
)

// compileSpin returns a program that counts from its input to 5, and so from 6 for ever. It adds
// the result to a total of its own, so its calls take turns.
func compileSpin(t *testing.T) *Program {
	t.Helper()
	total := newTestScope(t).FromHost(Int64s([]int64{0}))
	program, err := Compile(func(s *Scope, in ...Tensor) []Tensor {
		last, _ := s.WhileLoop(
			func(s *Scope, i ...Tensor) Tensor { return s.NotEqual(i[0], 5) },
			func(s *Scope, i ...Tensor) []Tensor { return []Tensor{s.Add(i[0], 1)} }, in[0])
		s.Assign(total, s.Add(total, last[0]))
		return nil
	}, Spec{Name: "start", DType: Int64})
	wantError(t, err, nil)
	t.Cleanup(func() { program.Close() })
	return program
}

func from(start int64) Inputs { return Inputs{"start": Int64s([]int64{start})} }

// occupy starts an endless call, and returns what ends it.
func occupy(t *testing.T, program *Program) (release func()) {
	ctx, cancel := context.WithCancel(background)
	ended, kernels := make(chan error), ReadCounters().Kernels
	go func() { ended <- program.RunInto(ctx, nil, from(6)) }()
	eventually(t, "the call runs", func() bool { return ReadCounters().Kernels > kernels+100 })
	return func() {
		cancel()
		wantError(t, <-ended, context.Canceled)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for tries := 0; !holds(); tries++ {
		if tries == 10_000 {
			t.Fatal("gave up waiting until", what)
		}
		time.Sleep(time.Millisecond)
	}
}

func prepare(t *testing.T, program *Program, outputs Outputs, inputs Inputs) *PreparedCall {
	t.Helper()
	call, err := program.Prepare(outputs, inputs)
	wantError(t, err, nil)
	t.Cleanup(func() { call.Close() })
	return call
}

func TestAPreparedCallFollowsItsSlicesWithNoGarbage(t *testing.T) {
	program, _ := compileStep(t)
	cache, row, at, sum := make([]float32, 6), []float32{2, 4}, []int32{0}, []float32{0}
	call := prepare(t, reloaded(t, program, LoadOptions{MaxConcurrency: 1}), Outputs{"sum": Float32s(sum)},
		Inputs{"cache": Float32s(cache, 3, 2), "row": Float32s(row, 2), "at": Int32s(at).AsNumber()})
	lasting, cancel := context.WithTimeout(background, time.Hour)
	defer cancel()
	for i, ctx := range []context.Context{background, lasting, background} {
		at[0], row[0] = int32(i), float32(2*i)
		wantEqual(t, testing.AllocsPerRun(100, func() {
			if err := call.Run(ctx); err != nil {
				t.Fatal(err)
			}
		}), 0.0)
	}
	wantEqual(t, cache, []float32{0, 2, 1, 2, 2, 2})
	wantEqual(t, sum, []float32{9})
	at[0] = 3
	wantError(t, call.Run(background), ErrValue, "at")
	wantError(t, call.Close(), nil)
	wantError(t, call.Run(background), ErrClosed)
	wantError(t, call.Close(), ErrClosed)
}

func TestAPreparedCallRefusesAnOutputThatHasShrunk(t *testing.T) {
	n, _ := NewDim("n", 0, 8)
	program, err := Compile(func(s *Scope, _ ...Tensor) []Tensor { return []Tensor{s.Ones(Shape{n})} },
		Spec{Name: "n", Kind: DimKind, Dim: n})
	wantError(t, err, nil)
	defer program.Close()
	size := []int64{4}
	inputs := Inputs{"n": Int64s(size).AsNumber()}
	_, err = program.Prepare(Outputs{"output0": Float32s(make([]float32, 3), 3)}, inputs)
	wantError(t, err, ErrValue, "expected shape [4], got [3]")
	call := prepare(t, program, Outputs{"output0": Float32s(make([]float32, 4), 4)}, inputs)
	for _, size[0] = range []int64{2, 6} {
		wantError(t, call.Run(background), ErrValue, "output0")
	}
}

func TestLiteralsInACallMakeNoGarbageAndNoGoroutine(t *testing.T) {
	program, x, y := compileDouble(t), []float32{1, 2, 3}, make([]float32, 3)
	goroutines, n := runtime.NumGoroutine(), 0
	wantEqual(t, leastGarbage(func() {
		n = n%3 + 1
		err := program.RunInto(background, Outputs{"y": Float32s(y[:n], n)}, Inputs{"x": Float32s(x[:n], n)})
		if err != nil {
			t.Fatal(err)
		}
	}), 0.0)
	wantEqual(t, y, []float32{2, 4, 6})
	wantEqual(t, runtime.NumGoroutine() <= goroutines, true)
}

func TestAShapeOfHighRankCrosses(t *testing.T) {
	s := newTestScope(t)
	host, err := s.ToHost(s.FromHost(Int8s([]int8{1, 2}, 1, 1, 1, 1, 2, 1)))
	wantError(t, err, nil)
	wantEqual(t, host.Shape(), []int{1, 1, 1, 1, 2, 1})
}

func TestCallersWaitForTheirTurnInGo(t *testing.T) {
	program, s := compileSpin(t), newTestScope(t)
	prepared, start := prepare(t, program, nil, from(0)), s.FromHost(Int64s([]int64{0}))
	release := occupy(t, program)
	for _, call := range []func(context.Context) error{
		prepared.Run,
		func(ctx context.Context) error { return program.RunInto(ctx, nil, from(0)) },
		func(ctx context.Context) error {
			defer s.TakeErr()
			return s.WithContext(ctx, func() { program.Call(s, start) })
		},
	} {
		ctx, cancel := context.WithTimeout(background, time.Millisecond)
		wantError(t, call(ctx), context.DeadlineExceeded)
		cancel()
	}

	const callers = 500
	threads := pprof.Lookup("threadcreate").Count()
	var started, finished sync.WaitGroup
	for range callers {
		started.Add(1)
		finished.Add(1)
		go func() {
			defer finished.Done()
			started.Done()
			if err := program.RunInto(background, nil, from(0)); err != nil {
				t.Error(err)
			}
		}()
	}
	started.Wait()
	release()
	finished.Wait()
	if made := pprof.Lookup("threadcreate").Count() - threads; made > callers/4 {
		t.Errorf("the callers that waited took %d threads", made)
	}
}

func TestAPreparedCallWatchesEachNewContext(t *testing.T) {
	start := []int64{0}
	call := prepare(t, compileSpin(t), nil, Inputs{"start": Int64s(start)})
	first, cancelFirst := context.WithCancel(background)
	wantError(t, call.Run(first), nil)
	start[0] = 6
	ended := make(chan error)
	go func() { ended <- call.Run(first) }()
	eventually(t, "it has the turn", func() bool { return len(call.turn) == 1 })
	sharing, cancelSharing := context.WithTimeout(background, time.Millisecond)
	defer cancelSharing()
	wantError(t, call.Run(sharing), context.DeadlineExceeded)
	cancelFirst()
	wantError(t, <-ended, context.Canceled)
	second, cancelSecond := context.WithTimeout(background, time.Millisecond)
	defer cancelSecond()
	wantError(t, call.Run(second), context.DeadlineExceeded)
	start[0] = 0
	wantError(t, call.Run(background), nil)
}

func TestClosingDuringACallEndsThoseThatWait(t *testing.T) {
	program := compileSpin(t)
	release := occupy(t, program)
	waited := make(chan error)
	go func() { waited <- program.RunInto(background, nil, from(0)) }()
	wantError(t, program.Close(), nil)
	runtime.GC()
	release()
	wantError(t, <-waited, ErrClosed)
}

func TestTheCollectorEndsOnlyAPreparedCallThatIsUnreachable(t *testing.T) {
	handles := ReadCounters().HandlesLive
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	func() {
		program, err := Compile(double, Spec{Name: "x", DType: Float32})
		wantError(t, err, nil)
		y := []float32{0}
		call, err := program.Prepare(Outputs{"output0": Float32s(y)}, Inputs{"x": Float32s([]float32{4})})
		wantError(t, err, nil)
		for range 3 {
			runtime.GC()
			wantError(t, call.Run(ctx), nil)
		}
		wantEqual(t, y[0], float32(8))
	}()
	eventually(t, "its handles are gone", func() bool {
		runtime.GC()
		return ReadCounters().HandlesLive <= handles
	})
}

func TestAMillionCallsLeaveNothing(t *testing.T) {
	program := compileDouble(t)
	outputs, inputs := Outputs{"y": Float32s([]float32{0}, 1)}, Inputs{"x": Float32s([]float32{1}, 1)}
	call := prepare(t, program, outputs, inputs)
	requests := func(count int) (err error) {
		for range count {
			ctx, cancel := context.WithTimeout(background, time.Hour)
			err = errors.Join(err, program.RunInto(ctx, outputs, inputs))
			for range 99 {
				err = errors.Join(err, call.Run(ctx))
			}
			cancel()
		}
		return err
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	wantError(t, requests(1), nil)
	before, bytes := ReadCounters(), heap()
	wantError(t, requests(10_000), nil)
	after := ReadCounters()
	if after.HandlesLive > before.HandlesLive || after.BytesLive > before.BytesLive || heap() > bytes+1<<18 {
		t.Errorf("%+v and %d bytes grew to %+v and %d", before, bytes, after, heap())
	}
}

func TestBytesKeepTheLoadOptionsUnlessOthersAreGiven(t *testing.T) {
	data, err := reloaded(t, compileDouble(t), LoadOptions{MaxConcurrency: 3}).MarshalBinary()
	wantError(t, err, nil)
	kept, err := LoadBytes(data)
	wantError(t, err, nil)
	defer kept.Close()
	changed, err := LoadOptions{MaxConcurrency: 5}.LoadBytes(data)
	wantError(t, err, nil)
	defer changed.Close()
	wantEqual(t, []int{cap(kept.room), cap(changed.room)}, []int{3, 5})
	_, err = LoadBytes(data[:len(data)-1])
	wantError(t, err, ErrValue, "cut short")
	_, err = LoadBytes(nil)
	wantError(t, err, ErrValue, "cut short")
}

package rondel_test

import (
	"errors"
	"fmt"
	"log"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"rondel"
)

func ExampleScope_Kernel() {
	s := rondel.NewScope()
	defer s.Close()
	x := s.AsType(s.Arange(10), rondel.Float32)
	out, err := s.Kernel("add", nil, func(k *rondel.Kernel) {
		i := k.ParallelAxis(3)
		in := k.Block(k.Input("x", x), rondel.Shape{4}, i)
		sum := k.Block(k.Output(rondel.Spec{DType: rondel.Float32, Shape: rondel.Shape{10}}), rondel.Shape{4}, i)
		s.Assign(sum, s.Add(in, in))
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rondel.Read[float32](s, out[0]))
	// Output: [0 2 4 6 8 10 12 14 16 18] <nil>
}

// nextLine returns the place of the line after its call.
func nextLine() string {
	_, _, line, _ := runtime.Caller(1)
	return fmt.Sprintf("kernel_test.go:%d", line+1)
}

func TestAFindingNamesBothLines(t *testing.T) {
	var start, load string
	early := func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
		out, _ := s.Kernel("early", &rondel.Check{}, func(k *rondel.Kernel) {
			i, done := k.Axis(2), k.Semaphores("done")
			buffer := k.Scratch(rondel.Spec{Name: "buffer", DType: rondel.Int64, Shape: rondel.Shape{4}})
			result := k.Output(rondel.Spec{DType: rondel.Int64})
			start = nextLine()
			s.StartCopy(k.Input("x", in[0]), buffer, done)
			s.When(s.Equal(i, 1), func() {
				load = nextLine()
				s.Assign(result, s.GetItem(buffer, rondel.Index{2}))
			})
			s.WaitCopy(done)
		})
		return out
	}
	jitted := rondel.Jit(early)
	defer jitted.Close()
	s := rondel.NewScope()
	defer s.Close()
	x := s.Arange(4)
	for _, call := range []func(){func() { early(s, x) }, func() { jitted.Call(s, x) }} {
		call()
		err := fmt.Errorf("wrapped: %w", s.TakeErr())
		var found *rondel.KernelCheckError
		if !errors.As(err, &found) || !errors.Is(err, rondel.ErrKernelCheck) {
			t.Fatalf("got %v, want a finding", err)
		}
		got := []any{found.Kind, found.Kernel, found.Reference, found.Element, found.Accesses}
		want := []any{rondel.FindingRace, "early", "buffer", []int{2}, []rondel.Access{
			{Kind: rondel.AccessCopyWrite, Step: []int{1}, Place: start},
			{Kind: rondel.AccessRead, Step: []int{1}, Place: load},
		}}
		if !reflect.DeepEqual(got, want) || !strings.Contains(err.Error(), load) {
			t.Errorf("got %v from %q, want %v", got, err, want)
		}
	}
}

func TestALoopSumsMovingSlices(t *testing.T) {
	s := rondel.NewScope()
	defer s.Close()
	x, trips := s.Reshape(s.Arange(12), rondel.Shape{2, 6}), s.Full(rondel.Shape{}, 3)
	out, err := s.Kernel("", nil, func(k *rondel.Kernel) {
		row := k.Block(k.Input("", x), rondel.Shape{rondel.Dropped, 6}, 1, 0)
		add := func(i rondel.Tensor, total ...rondel.Tensor) []rondel.Tensor {
			return []rondel.Tensor{s.Add(total[0], s.GetItem(row, rondel.Index{k.Slice(s.Multiply(i, 2), 2)}))}
		}
		if total, err := s.ForLoop(1, trips, add, s.Full(rondel.Shape{2}, 0)); err == nil {
			s.Assign(k.Output(rondel.Spec{DType: rondel.Int64, Shape: rondel.Shape{2}}), total[0])
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := rondel.Read[int64](s, out[0]); !reflect.DeepEqual(got, []int64{18, 20}) {
		t.Errorf("got %v and %v, want [18 20]", got, err)
	}
}

func TestKernelsThatOnlyGoCanGetWrong(t *testing.T) {
	s := rondel.NewScope()
	defer s.Close()
	x, spec := s.Arange(4), rondel.Spec{DType: rondel.Int64, Shape: rondel.Shape{4}}
	for name, mistake := range map[string]struct {
		check *rondel.Check
		body  func(*rondel.Kernel)
		kind  error
	}{
		"no body":        {nil, nil, rondel.ErrType},
		"a bad option":   {&rondel.Check{Copies: 7}, func(*rondel.Kernel) {}, rondel.ErrValue},
		"a float size":   {nil, func(k *rondel.Kernel) { k.Axis(1.5) }, rondel.ErrType},
		"a zero size":    {nil, func(k *rondel.Kernel) { k.Axis(rondel.Tensor{}) }, rondel.ErrClosed},
		"a zero alias":   {nil, func(k *rondel.Kernel) { k.AliasedOutput(spec, rondel.Tensor{}) }, rondel.ErrClosed},
		"an inner input": {nil, func(k *rondel.Kernel) { k.Input("x", s.Add(x, 1)) }, rondel.ErrValue},
	} {
		_, err := s.Kernel(name, mistake.check, mistake.body)
		if !errors.Is(err, mistake.kind) || s.TakeErr() != err {
			t.Errorf("%s: got %v, want %v", name, err, mistake.kind)
		}
	}
	var stale *rondel.Kernel
	s.Kernel("", nil, func(k *rondel.Kernel) { stale = k })
	if stale.Input("x", x); !errors.Is(s.TakeErr(), rondel.ErrJit) {
		t.Error("a kernel that has ended took an input")
	}
}

package rondel_test

import (
	"context"
	"fmt"
	"log"

	"rondel"
)

func Example() {
	s := rondel.NewScope()
	defer s.Close()
	w := s.FromHost(rondel.Float32s([]float32{1, -1, 2}, 3, 1))

	batch, err := rondel.NewDim("batch", 0, 4096)
	if err != nil {
		log.Fatal(err)
	}
	program, err := rondel.CompileOptions{OutputNames: []string{"score"}}.Compile(
		func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
			return []rondel.Tensor{s.Relu(s.Add(s.MatMul(in[0], w), 0.5))}
		},
		rondel.Spec{Name: "features", DType: rondel.Float32, Shape: rondel.Shape{batch, 3}})
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()

	features, scores := []float32{1, 2, 3, 0, 4, 1}, make([]float32, 2)
	err = program.RunInto(context.Background(),
		rondel.Outputs{"score": rondel.Float32s(scores, 2, 1)},
		rondel.Inputs{"features": rondel.Float32s(features, 2, 3)})
	fmt.Println(scores, err)
	// Output: [5.5 0] <nil>
}

func ExampleJit() {
	scale := 1.0
	rowSums := rondel.Jit(func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
		return []rondel.Tensor{s.Multiply(s.Sum(in[0], rondel.WithAxis(1)), scale)}
	})
	defer rowSums.Close()

	s := rondel.NewScope()
	defer s.Close()
	x := s.FromHost(rondel.Float32s([]float32{1, 2, 3, 4}, 2, 2))
	for _, scale = range []float64{1, 10} {
		out, err := rowSums.Call(s, x)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(rondel.Read[float32](s, out[0]))
	}
	// Output:
	// [3 7] <nil>
	// [30 70] <nil>
}

func ExampleScope_SetItem() {
	s := rondel.NewScope()
	defer s.Close()
	x := s.Reshape(s.Arange(6), rondel.Shape{2, 3})
	s.SetItem(x, rondel.Index{0, rondel.Slice{Start: 1}}, -1) // x[0, 1:] = -1
	fmt.Println(rondel.Read[int64](s, x))
	// Output: [0 -1 -1 3 4 5] <nil>
}

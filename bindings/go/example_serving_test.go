package rondel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"rondel"
)

// compileScorer returns a program that gives each row of two features a score.
func compileScorer() *rondel.Program {
	s := rondel.NewScope()
	defer s.Close()
	w := s.FromHost(rondel.Float32s([]float32{1, 10}, 2))
	batch, err := rondel.NewDim("batch", 0, 4096)
	if err != nil {
		log.Fatal(err)
	}
	options := rondel.CompileOptions{
		OutputNames: []string{"score"}, WeightNames: map[string]rondel.Tensor{"w": w},
	}
	program, err := options.Compile(
		func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
			return []rondel.Tensor{s.MatMul(in[0], w)}
		},
		rondel.Spec{Name: "features", DType: rondel.Float32, Shape: rondel.Shape{batch, 2}})
	if err != nil {
		log.Fatal(err)
	}
	return program
}

func ExampleLoadOptions_Load() {
	folder, err := os.MkdirTemp("", "rondel")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "scorer.rondel")
	compiled := compileScorer()
	defer compiled.Close()
	if err := compiled.Save(path); err != nil {
		log.Fatal(err)
	}

	program, err := rondel.LoadOptions{MaxConcurrency: 4, MemoryLimit: 4096}.Load(path)
	if err != nil {
		log.Fatal(err)
	}
	defer program.Close()
	_, err = program.Run(context.Background(),
		rondel.Inputs{"features": rondel.Float32s(make([]float32, 8192), 4096, 2)})
	fmt.Println(errors.Is(err, rondel.ErrMemory))
	// Output: true
}

func ExampleProgram_Run() {
	program := compileScorer()
	defer program.Close()
	inputs := rondel.Inputs{"features": rondel.Float32s([]float32{1, 2, 3, 4}, 2, 2)}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	outputs, err := program.Run(ctx, inputs)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rondel.Elements[float32](outputs["score"]))

	cancel()
	_, err = program.Run(ctx, inputs)
	fmt.Println(errors.Is(err, context.Canceled))
	// Output:
	// [21 43] <nil>
	// true
}

func ExampleProgram_Prepare() {
	program := compileScorer()
	defer program.Close()
	features, score := make([]float32, 2), make([]float32, 1)
	call, err := program.Prepare(
		rondel.Outputs{"score": rondel.Float32s(score, 1)},
		rondel.Inputs{"features": rondel.Float32s(features, 1, 2)})
	if err != nil {
		log.Fatal(err)
	}
	defer call.Close()

	for _, request := range [][]float32{{1, 2}, {3, 4}} {
		copy(features, request)
		err := call.Run(context.Background())
		fmt.Println(score, err)
	}
	// Output:
	// [21] <nil>
	// [43] <nil>
}

func ExampleProgram_ReplaceWeights() {
	program := compileScorer()
	defer program.Close()
	err := program.ReplaceWeights(map[string]rondel.HostTensor{"w": rondel.Float32s([]float32{1, 1}, 2)})
	if err != nil {
		log.Fatal(err)
	}
	score := make([]float32, 1)
	err = program.RunInto(context.Background(),
		rondel.Outputs{"score": rondel.Float32s(score, 1)},
		rondel.Inputs{"features": rondel.Float32s([]float32{3, 4}, 1, 2)})
	fmt.Println(score, err)
	// Output: [7] <nil>
}

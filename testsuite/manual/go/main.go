// The manual's Go. It runs in a folder with the files of snippets_test.py.
package main

import (
	"context"
	"fmt"
	"log"

	"rondel"
)

func jit() {
	body := func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
		return []rondel.Tensor{s.Relu(in[0])}
	}
	f := rondel.JitOptions{Dynamic: []rondel.DynamicAxis{{Argument: 0, Axis: 0, Name: "batch"}}}.Jit(body)
	s := rondel.NewScope()
	out, err := f.Call(s, s.FromHost(rondel.Float32s([]float32{-1, 2}, 2)))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rondel.Read[float32](s, out[0]))
}

func decode(ctx context.Context) {
	logits, cache, token := make([]float32, 50257), make([]float32, 1024*768), []int64{1}
	program, err := rondel.LoadOptions{MaxConcurrency: 8}.Load("decoder.rondel")
	if err != nil {
		log.Fatal(err)
	}
	position := []int64{0}
	call, err := program.Prepare(
		rondel.Outputs{"logits": rondel.Float32s(logits, 50257)},
		rondel.Inputs{"cache": rondel.Float32s(cache, 1024, 768), "token": rondel.Int64s(token, 1),
			"position": rondel.Int64s(position).AsNumber()})
	if err != nil {
		log.Fatal(err)
	}
	defer call.Close()
	for ; position[0] < 1024 && err == nil; position[0]++ {
		err = call.Run(ctx) // It reads what the slices hold now.
	}
	fmt.Println(logits[0], err)
}

func loadONNX() {
	program, err := rondel.ONNXOptions{ // Or plain rondel.LoadONNX, or LoadONNXBytes.
		LoadOptions: rondel.LoadOptions{Threads: 2},
		Dims:        map[string]rondel.Bounds{"sequence": {Min: 1, Max: 512}},
	}.Load("model.onnx")
	fmt.Println(program != nil, err)
}

func main() {
	jit()
	decode(context.Background())
	loadONNX()
}

// Times a saved program from Go. timers.py has the protocol.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"rondel"
)

func require(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	require(err)
	return value
}

func readInput(index int, description string) rondel.HostTensor {
	words := strings.Split(description, ",")
	dtype := rondel.Bool
	for dtype < rondel.Float64 && dtype.String() != words[0] {
		dtype++
	}
	var shape []int
	for _, size := range words[1:] {
		shape = append(shape, must(strconv.Atoi(size)))
	}
	return rondel.FromBytes(dtype, must(os.ReadFile(fmt.Sprint("input", index))), shape...)
}

func main() {
	if len(os.Args) < 4 || os.Args[1] != "prepared" && os.Args[1] != "run-into" {
		log.Fatal("usage: go prepared|run-into MODEL THREADS INPUT...")
	}
	var arguments []rondel.HostTensor
	for i, description := range os.Args[4:] {
		arguments = append(arguments, readInput(i, description))
	}
	require(rondel.SetThreads(must(strconv.Atoi(os.Args[3]))))

	ctx, begin := context.Background(), time.Now()
	program, inputs := must(rondel.Load(os.Args[2])), rondel.Inputs{}
	for i, spec := range program.Inputs() {
		inputs[spec.Name] = arguments[i]
	}
	outputs := must(program.Run(ctx, inputs))
	first := time.Since(begin)
	for _, output := range outputs {
		clear(output.Bytes()) // So that the outputs which are checked are those of the timed calls.
	}
	call := func(ctx context.Context) error { return program.RunInto(ctx, outputs, inputs) }
	if os.Args[1] == "prepared" {
		call = must(program.Prepare(outputs, inputs)).Run
	}
	fmt.Println(first.Seconds())

	var before, after runtime.MemStats
	for times := 0; ; {
		if _, err := fmt.Scan(&times); err != nil {
			break
		}
		runtime.ReadMemStats(&before)
		begin = time.Now()
		for range times {
			require(call(ctx))
		}
		elapsed := time.Since(begin)
		runtime.ReadMemStats(&after)
		fmt.Println(elapsed.Seconds(), after.TotalAlloc-before.TotalAlloc)
	}
	for i, spec := range program.Outputs() {
		require(os.WriteFile(fmt.Sprint("output", i), outputs[spec.Name].Bytes(), 0o600))
	}
}

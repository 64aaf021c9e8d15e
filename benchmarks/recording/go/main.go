// Measures what each op of a jitted body costs in Go. See docs/benchmarks.md.
package main

import (
	"fmt"
	"log"
	"slices"
	"time"

	"rondel"
)

const (
	shortChain, longChain = 83, 830
	rounds                = 41
	callsPerRound         = 200
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func chain(ops int) *rondel.JitFunc {
	return rondel.Jit(func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
		sum := in[0]
		for range ops {
			sum = s.Add(sum, in[1])
		}
		return []rondel.Tensor{sum}
	})
}

// timeCalls returns the mean nanoseconds of a call, and checks the last one's result.
func timeCalls(f *rondel.JitFunc, ops int) float64 {
	s := rondel.NewScope()
	defer s.Close()
	zero, one := s.FromHost(rondel.Float32s([]float32{0})), s.FromHost(rondel.Float32s([]float32{1}))
	var results []rondel.Tensor
	start := time.Now()
	for range callsPerRound {
		results = must(f.Call(s, zero, one))
	}
	elapsed := time.Since(start)
	if sum := must(rondel.Read[float32](s, results[0]))[0]; sum != float32(ops) {
		log.Fatalf("%d additions of 1 gave %v", ops, sum)
	}
	return float64(elapsed.Nanoseconds()) / callsPerRound
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func main() {
	short, long := chain(shortChain), chain(longChain)
	var shortTimes, longTimes, slopes []float64
	for round := -rounds; round < rounds; round++ {
		shortTime, longTime := timeCalls(short, shortChain), timeCalls(long, longChain)
		if round >= 0 {
			shortTimes, longTimes = append(shortTimes, shortTime), append(longTimes, longTime)
			slopes = append(slopes, (longTime-shortTime)/(longChain-shortChain))
		}
	}
	fmt.Printf("Go: %.0f ns an op; a call takes %.1f us with %d ops and %.1f us with %d\n",
		median(slopes), median(shortTimes)/1e3, shortChain, median(longTimes)/1e3, longChain)
}

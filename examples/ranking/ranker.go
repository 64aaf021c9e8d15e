package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"rondel"
)

type request struct {
	History    numbers[int64] `json:"history"` // The items that the user has seen.
	Candidates []candidate    `json:"candidates"`
}

type candidate struct {
	Tags     numbers[int64]   `json:"tags"`
	Features numbers[float32] `json:"features"`
}

// Numbers refuse a null among them, which is what JavaScript sends for NaN and Go would read as 0.
type numbers[T int64 | float32] []T

func (n *numbers[T]) UnmarshalJSON(text []byte) error {
	if bytes.Index(text, []byte("null")) > 0 {
		return errors.New("a list of numbers holds null")
	}
	return json.Unmarshal(text, (*[]T)(n))
}

type response struct {
	Version int64    `json:"version"`
	Ranking []ranked `json:"ranking"` // Best first.
}

type ranked struct {
	Index int     `json:"index"` // Among the request's candidates.
	Score float32 `json:"score"`
}

// An invalid is a fault in what the caller sent.
type invalid struct{ error }

func invalidf(format string, values ...any) error { return invalid{fmt.Errorf(format, values...)} }

// A ranker scores candidates with the program of model.py. Any number of goroutines may use it.
type ranker struct {
	program  *rondel.Program
	features int              // For each candidate.
	shapes   map[string][]int // Of the weights that can be replaced.
}

func loadRanker(path string) (*ranker, error) {
	// Calls are small and many, so each keeps to its own thread. Those beyond one for each core wait
	// in Go, which bounds both threads and memory.
	program, err := rondel.LoadOptions{Threads: 1, MaxConcurrency: runtime.GOMAXPROCS(0)}.Load(path)
	if err != nil {
		return nil, err
	}
	r := &ranker{program: program, shapes: map[string][]int{}}
	if err := r.readSignature(); err != nil {
		program.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *ranker) readSignature() error {
	for _, input := range r.program.Inputs() {
		if input.Name == "features" && len(input.Shape) == 2 {
			r.features, _ = input.Shape[1].(int)
		}
	}
	weights, err := r.program.Weights()
	if err != nil {
		return err
	}
	for _, weight := range weights {
		if weight.DType == rondel.Float32 {
			shape := make([]int, len(weight.Shape))
			for axis, size := range weight.Shape {
				shape[axis] = size.(int)
			}
			r.shapes[weight.Name] = shape
		}
	}
	// One call shows that this is a ranker, before any request depends on it.
	_, err = r.rank(context.Background(), request{})
	return err
}

func (r *ranker) close() error { return r.program.Close() }

// rank leaves the checks of ids and of sizes to the program.
func (r *ranker) rank(ctx context.Context, in request) (response, error) {
	// The ragged lists go end to end, with the offset at which each starts.
	var tags []int64
	var features []float32
	offsets := []int64{0}
	for i, c := range in.Candidates {
		if len(c.Features) != r.features {
			return response{}, invalidf("candidate %d has %d features, not %d", i, len(c.Features), r.features)
		}
		tags = append(tags, c.Tags...)
		offsets = append(offsets, int64(len(tags)))
		features = append(features, c.Features...)
	}

	count := len(in.Candidates)
	scores, version := make([]float32, count), make([]int64, 1)
	err := r.program.RunInto(ctx,
		rondel.Outputs{"scores": rondel.Float32s(scores, count), "version": rondel.Int64s(version)},
		rondel.Inputs{
			"history":  rondel.Int64s(in.History, len(in.History)),
			"tags":     rondel.Int64s(tags, len(tags)),
			"offsets":  rondel.Int64s(offsets, count+1),
			"features": rondel.Float32s(features, count, r.features),
		})
	if err != nil {
		return response{}, err
	}

	ranking := make([]ranked, count)
	for i, score := range scores {
		if math.IsNaN(float64(score)) {
			return response{}, invalidf("the features of candidate %d are too large to score", i)
		}
		ranking[i] = ranked{i, score}
	}
	slices.SortStableFunc(ranking, func(a, b ranked) int { return cmp.Compare(b.Score, a.Score) })
	return response{version[0], ranking}, nil
}

// weightBytes returns the size of a weight, or an error that lists the weights there are.
func (r *ranker) weightBytes(name string) (int, error) {
	shape, ok := r.shapes[name]
	if !ok {
		return 0, invalidf("there is no weight %.100q: the weights are %v", name, r.shapes)
	}
	total := rondel.Float32.Size()
	for _, size := range shape {
		total *= size
	}
	return total, nil
}

// swap replaces these weights and the version in one step. Calls go on meanwhile.
func (r *ranker) swap(version int64, values map[string][]float32) error {
	weights := map[string]rondel.HostTensor{"version": rondel.Int64s([]int64{version})}
	for name, elements := range values {
		if i := slices.IndexFunc(elements, isNotFinite); i >= 0 {
			return invalidf("element %d of the weight %q is %v", i, name, elements[i])
		}
		weights[name] = rondel.Float32s(elements, r.shapes[name]...)
	}
	return r.program.ReplaceWeights(weights)
}

func isNotFinite(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }

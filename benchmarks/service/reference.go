package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
)

// The most that a score may differ from the one computed here in float64.
const tolerance = 1e-5

type request struct {
	History    []int       `json:"history"`
	Candidates []candidate `json:"candidates"`
}

type candidate struct {
	Tags     []int     `json:"tags"`
	Features []float32 `json:"features"`
}

type response struct {
	Version int
	Ranking []struct {
		Index int
		Score float64
	}
}

// Shapes hold the shape of each weight, as the service lists them.
type shapes map[string][]int

// A model is one version of the ranker of examples/ranking, written again without Rondel.
type model struct {
	version int
	shapes  shapes
	weights map[string][]float32
	next    atomic.Pointer[model] // Set before the service is sent that version.
}

// newModel draws every weight afresh, so a score that mixes two versions matches neither.
func newModel(version int, s shapes) *model {
	random := rand.New(rand.NewPCG(uint64(version), 0))
	m := &model{version: version, shapes: s, weights: map[string][]float32{}}
	for name, shape := range s {
		count := 1
		for _, size := range shape {
			count *= size
		}
		values := make([]float32, count)
		for i := range values {
			values[i] = 0.7 * (random.Float32() - 0.5)
		}
		m.weights[name] = values
	}
	return m
}

func (s shapes) features() int { return s["hidden"][0] - 2*s["items"][1] }

// randomRequest has 0 to 50 items of history, and 1 to 64 candidates of 0 to 10 tags.
func (s shapes) randomRequest(random *rand.Rand) request {
	ids := func(most int, table string) []int {
		list := make([]int, random.IntN(most+1))
		for i := range list {
			list[i] = random.IntN(s[table][0])
		}
		return list
	}
	in := request{ids(50, "items"), make([]candidate, 1+random.IntN(64))}
	for i := range in.Candidates {
		features := make([]float32, s.features())
		for j := range features {
			features[j] = float32(random.IntN(2001)-1000) / 1000
		}
		in.Candidates[i] = candidate{ids(10, "tags"), features}
	}
	return in
}

// addRow adds a multiple of one row of a matrix to total.
func addRow(total []float64, matrix []float32, row int, factor float64) {
	for i, x := range matrix[row*len(total):][:len(total)] {
		total[i] += factor * float64(x)
	}
}

func (m *model) scores(in request) []float64 {
	width, matrix := m.shapes["items"][1], m.weights["hidden"]
	user, tags := make([]float64, width), make([]float64, width)
	for _, item := range in.History {
		addRow(user, m.weights["items"], item, 1/float64(len(in.History)))
	}
	scores, hidden := make([]float64, len(in.Candidates)), make([]float64, len(m.weights["head"]))
	for i, c := range in.Candidates {
		clear(tags)
		for _, tag := range c.Tags {
			addRow(tags, m.weights["tags"], tag, 1)
		}
		clear(hidden)
		addRow(hidden, m.weights["hidden_bias"], 0, 1)
		for j := range width {
			addRow(hidden, matrix, j, user[j]*tags[j])
			addRow(hidden, matrix, width+j, tags[j])
		}
		for j, feature := range c.Features {
			addRow(hidden, matrix, 2*width+j, float64(feature))
		}
		logit := 0.0
		for j, weight := range m.weights["head"] {
			logit += max(hidden[j], 0) * float64(weight)
		}
		scores[i] = 1 / (1 + math.Exp(-logit))
	}
	return scores
}

// check accepts an answer that comes wholly from m, or wholly from a later version.
func (m *model) check(in request, got response) error {
	oldest := m.version
	for m.version != got.Version {
		if m = m.next.Load(); m == nil {
			return fmt.Errorf("version %d answered a request sent after version %d", got.Version, oldest)
		}
	}
	want := m.scores(in)
	if len(got.Ranking) != len(want) {
		return fmt.Errorf("%d candidates got %d scores", len(want), len(got.Ranking))
	}
	seen := make([]bool, len(want))
	for place, r := range got.Ranking {
		switch {
		case r.Index < 0 || r.Index >= len(want) || seen[r.Index]:
			return fmt.Errorf("the index %d is out of range or repeated", r.Index)
		case !(math.Abs(r.Score-want[r.Index]) <= tolerance):
			return fmt.Errorf("version %d gave the score %v, not %v", m.version, r.Score, want[r.Index])
		case place > 0 && r.Score > got.Ranking[place-1].Score:
			return fmt.Errorf("place %d is out of order", place)
		}
		seen[r.Index] = true
	}
	return nil
}

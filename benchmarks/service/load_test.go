package main

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func startForTest(t *testing.T) *service {
	s, err := start(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func TestAnswersAreRightWhileWeightsAreSwapped(t *testing.T) {
	s, random := startForTest(t), rand.New(rand.NewPCG(1, 2))
	for _, f := range faults {
		swapped := make(chan error, 1)
		go func() { swapped <- s.swap() }()
		for done := false; !done; {
			done = len(swapped) > 0
			if _, err := s.rank(s.shapes.randomRequest(random)); err != nil {
				t.Fatal(err)
			}
		}
		if err := <-swapped; err != nil {
			t.Fatal(err)
		}
		if err := s.misuse(f, s.shapes.randomRequest(random)); err != nil {
			t.Error(err)
		}
	}
}

func TestAnAnswerFromOtherWeightsIsCaught(t *testing.T) {
	s := startForTest(t)
	in := s.shapes.randomRequest(rand.New(rand.NewPCG(1, 2)))
	in.History = append(in.History, 1)
	served, later := s.current.Load(), newModel(2, s.shapes)
	for name := range s.shapes {
		mixed := &model{version: served.version, shapes: s.shapes, weights: maps.Clone(served.weights)}
		mixed.weights[name] = later.weights[name]
		s.current.Store(mixed)
		if _, err := s.rank(in); err == nil {
			t.Errorf("another version of %q went unnoticed", name)
		}
	}
	s.current.Store(&model{version: 2, shapes: s.shapes, weights: served.weights})
	if _, err := s.rank(in); err == nil {
		t.Error("a stale version went unnoticed")
	}
}

package rondel_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"rondel"
)

func TestAGraphBreakNamesItsLine(t *testing.T) {
	var places []string
	here := func(...any) {
		_, _, line, _ := runtime.Caller(1)
		places = append(places, fmt.Sprintf(" at breaks_test.go:%d\n", line))
	}
	f := rondel.Jit(func(s *rondel.Scope, in ...rondel.Tensor) []rondel.Tensor {
		x := in[0]
		here(rondel.Read[int64](s, x))
		here(s.GetItem(x, rondel.Index{s.Greater(x, 0)}))
		here(s.Nonzero(x))
		here(s.UniqueValues(x))
		here(s.Repeat(x, x))
		return nil
	})
	defer f.Close()
	s := rondel.NewScope()
	defer s.Close()
	if _, err := f.Call(s, s.Arange(3)); err != nil {
		t.Fatal(err)
	}
	text, err := f.Explain()
	for _, place := range places {
		if !strings.Contains(text, place) {
			t.Errorf("%q does not mention %q (error %v)", text, place, err)
		}
	}
}

package main

import (
	"context"
	"os"
	"time"

	"rondel"
)

// regions applies the forms for branches, loops, vmap, custom ops, cancelling and programs' text.
func (e evaluator) regions(name word, values []any) any {
	s := e.scope
	function := func(i int) rondel.Func { return values[i].(rondel.Func) }
	tensorsFrom := func(i int) []rondel.Tensor { return each[rondel.Tensor](values[i:]) }
	text := func(i int) string { return must(values[i].(*rondel.Program).Text()) }
	switch name {
	case "cond":
		return listOf(must(s.Cond(values[0].(rondel.Tensor), function(1), function(2), tensorsFrom(3)...)))
	case "while":
		test := func(s *rondel.Scope, state ...rondel.Tensor) rondel.Tensor {
			return function(0)(s, state...)[0]
		}
		return listOf(must(s.WhileLoop(test, function(1), tensorsFrom(2)...)))
	case "vmap":
		options := rondel.VmapOptions{InAxes: axes(values[1]), OutAxes: axes(values[2])}
		return listOf(options.Vmap(function(0))(s, tensorsFrom(3)...))
	case "load-op":
		texts := each[string](values)
		raise(rondel.LoadOp(texts[0], texts[1], texts[2], texts[3]))
	case "call-op":
		s.CallOp(values[0].(string), tensorsFrom(1)...)
	case "check-ops":
		rondel.SetOpChecking(values[0].(bool))
	case "until":
		ctx, cancel := until(values[0].(int), values[1].(bool))
		defer cancel()
		raise(s.WithContext(ctx, func() { function(2)(s) }))
	case "run-until":
		ctx, cancel := until(values[0].(int), false)
		defer cancel()
		program, inputs := values[1].(*rondel.Program), rondel.Inputs{}
		for i, array := range each[rondel.HostTensor](values[2:]) {
			inputs[program.Inputs()[i].Name] = array
		}
		must(program.Run(ctx, inputs))
	case "reparse":
		return e.own(must(rondel.Parse(text(0), must(values[0].(*rondel.Program).WeightTensors(s)))))
	case "same-text":
		return text(0) == text(1)
	case "parse":
		weights := map[string]rondel.Tensor{}
		for _, pair := range each[[]any](values[1].([]any)) {
			weights[pair[0].(string)] = pair[1].(rondel.Tensor)
		}
		return e.own(must(rondel.Parse(string(must(os.ReadFile(values[0].(string)))), weights)))
	case "kernel":
		return listOf(must(e.kernel(values)))
	case "finding":
		return e.finding(function(0))
	default:
		return e.programs(name, values)
	}
	return nil
}

func axes(list any) []int {
	if list == nil {
		return nil
	}
	return convert(list.([]any), func(axis any) int {
		if axis == nil {
			return rondel.Shared
		}
		return axis.(int)
	})
}

func until(milliseconds int, cancels bool) (context.Context, context.CancelFunc) {
	wait := time.Duration(milliseconds) * time.Millisecond
	if !cancels {
		return context.WithTimeout(context.Background(), wait)
	}
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(wait, cancel)
	return ctx, cancel
}

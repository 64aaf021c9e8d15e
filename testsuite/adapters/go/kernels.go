package main

import (
	"errors"

	"rondel"
)

var (
	copyTimes = map[any]rondel.CopyTime{"on_wait": rondel.OnWait, "on_start": rondel.OnStart}

	uninitializedModes = map[any]rondel.UninitializedMode{
		"error": rondel.UninitializedError, "nan": rondel.UninitializedNaN,
		"zero": rondel.UninitializedZero,
	}
)

func (e evaluator) kernel(values []any) ([]rondel.Tensor, error) {
	s := e.scope
	rows := func(i int) [][]any { return each[[]any](values[i].([]any)) }
	var check *rondel.Check
	if fields, ok := values[2].([]any); ok {
		check = &rondel.Check{
			IgnoreRaces: !fields[0].(bool), Copies: copyTimes[fields[1]],
			Uninitialized: uninitializedModes[fields[2]], SkipFloatingPoint: fields[3].(bool),
			Seed: int64(fields[4].(int)),
		}
	}
	return s.Kernel(values[0].(string), check, func(k *rondel.Kernel) {
		var step, refs []rondel.Tensor
		for _, axis := range rows(3) {
			add := k.Axis
			if axis[1].(bool) {
				add = k.ParallelAxis
			}
			step = append(step, add(axis[0]))
		}
		refer := func(whole rondel.Tensor, block any) {
			raise(s.Err())
			if parts, ok := block.([]any); ok {
				index := each[rondel.Operand](listOf(parts[1].(rondel.Func)(s, step...)))
				whole = k.Block(whole, shapeOf(parts[0]), index...)
			}
			refs = append(refs, whole)
		}
		for _, input := range rows(4) {
			add := k.Input
			if input[3].(bool) {
				add = k.WritableInput
			}
			refer(add(input[0].(string), input[1].(rondel.Tensor)), input[2])
		}
		for _, output := range rows(5) {
			spec := output[0].(rondel.Spec)
			if alias, ok := output[2].(int); ok {
				refer(k.AliasedOutput(spec, rows(4)[alias][1].(rondel.Tensor)), output[1])
			} else {
				refer(k.Output(spec), output[1])
			}
		}
		for _, item := range rows(6) {
			if spec := item[0].(rondel.Spec); item[1].(bool) {
				refs = append(refs, k.Semaphores(spec.Name, spec.Shape...))
			} else {
				refs = append(refs, k.Scratch(spec))
			}
		}
		raise(s.Err())
		values[1].(rondel.Func)(s, refs...)
	})
}

func (e evaluator) finding(function rondel.Func) any {
	err := catch(func() { function(e.scope) })
	var found *rondel.KernelCheckError
	if !errors.As(err, &found) {
		raise(err)
		return nil
	}
	e.scope.TakeErr()
	accesses := convert(found.Accesses, func(access rondel.Access) any {
		return []any{string(access.Kind), listOf(access.Step)}
	})
	return []any{string(found.Kind), found.Kernel, found.Reference, listOf(found.Element), accesses}
}

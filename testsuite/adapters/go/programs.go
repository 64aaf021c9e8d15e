package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"

	"rondel"
)

var switches = map[string]rondel.Switches{
	"no_fusion": rondel.NoFusion, "no_planning": rondel.NoPlanning,
	"poison": rondel.Poison, "verify": rondel.Verify,
}

// programs applies the forms that make, run and describe programs.
func (e evaluator) programs(name word, values []any) any {
	switch name {
	case "writable":
		spec := values[0].(rondel.Spec)
		spec.Kind = rondel.WritableKind
		return spec
	case "scalar-input":
		return rondel.Spec{Name: values[0].(string), Kind: rondel.ScalarKind,
			DType: values[1].(rondel.DType), Device: values[2].(rondel.Device), Default: values[3]}
	case "dim-input":
		return rondel.Spec{
			Name: values[0].(string), Kind: rondel.DimKind, Dim: values[1], Default: values[2],
		}
	case "compile":
		return e.own(compile(values))
	case "load-onnx":
		return e.own(must(loadONNX(values)))
	case "load":
		maxTarget, _ := values[5].(string)
		return e.own(must(rondel.LoadOptions{
			Device: values[1].(rondel.Device), Threads: values[2].(int),
			MaxConcurrency: values[3].(int), MemoryLimit: int64(values[4].(int)),
			MaxTarget: maxTarget, CopyWeights: values[6].(bool), FreshSeed: values[7].(bool),
		}.Load(values[0].(string))))
	case "mappings":
		return bytes.Count(must(os.ReadFile("/proc/self/maps")), []byte("\n"))
	case "collect":
		runtime.GC()
		return nil
	}
	if program, ok := values[0].(*rondel.Program); ok {
		return e.use(name, program, values[1:])
	}
	panic(fmt.Errorf("no form %s", name))
}

func loadONNX(values []any) (*rondel.Program, error) {
	maxTarget, _ := values[6].(string)
	options := rondel.ONNXOptions{Dims: map[string]rondel.Bounds{}, LoadOptions: rondel.LoadOptions{
		Device: values[2].(rondel.Device), Threads: values[3].(int), MaxConcurrency: values[4].(int),
		MemoryLimit: int64(values[5].(int)), MaxTarget: maxTarget,
	}}
	for _, dim := range each[[]any](values[1].([]any)) {
		options.Dims[dim[0].(string)] = rondel.Bounds{Min: dim[1].(int), Max: dim[2].(int)}
	}
	if path, ok := values[0].(string); ok {
		return options.Load(path)
	}
	return options.LoadBytes(values[0].(rondel.HostTensor).Bytes())
}

func (e evaluator) use(name word, program *rondel.Program, values []any) any {
	switch name {
	case "save":
		raise(program.Save(values[0].(string), each[string](values[1:])...))
	case "send":
		return e.own(must(rondel.LoadBytes(must(program.MarshalBinary()))))
	case "close":
		raise(program.Close())
	case "seed-program":
		raise(program.ManualSeed(uint64(values[0].(int))))
	case "specialize":
		return e.own(must(program.Specialize(hostInputs(program, values, nil))))
	case "run":
		outputs := must(program.Run(context.Background(), hostInputs(program, values, nil)))
		return convert(program.Outputs(), func(spec rondel.Spec) any { return outputs[spec.Name] })
	case "run-into":
		outputs := rondel.Outputs(byPlace(program.Outputs(), values[0].([]any)))
		inputs := hostInputs(program, values[1].([]any), byName[any](values[2]))
		raise(program.RunInto(context.Background(), outputs, inputs))
	case "invoke":
		arguments := convert(values[0].([]any), func(value any) rondel.Operand { return value })
		named := rondel.Named(byName[rondel.Operand](values[1]))
		return tagged(must(program.Invoke(e.scope, append(arguments, named)...)))
	case "replace-weights":
		raise(program.ReplaceWeights(byName[rondel.HostTensor](values[0])))
	case "free-intermediates":
		raise(program.FreeIntermediates())
	default:
		return describe(name, program, values)
	}
	return nil
}

func describe(name word, program *rondel.Program, values []any) any {
	switch name {
	case "names":
		specs := map[any][]rondel.Spec{
			"inputs": program.Inputs(), "outputs": program.Outputs(), "weights": must(program.Weights()),
		}
		return convert(specs[values[0]], func(spec rondel.Spec) any { return spec.Name })
	case "kernel-count":
		return program.KernelCount()
	case "batches":
		return listOf(must(program.Batches()))
	case "target":
		return must(program.Target())
	case "memory":
		memory := must(program.MemoryFor(byName[int](values[0])))
		return []any{int(memory.Weights), int(memory.Arena), int(memory.Outputs)}
	case "output-shapes":
		shapes := must(program.OutputShapesFor(byName[int](values[0])))
		return convert(program.Outputs(), func(spec rondel.Spec) any { return listOf(shapes[spec.Name]) })
	case "profile":
		profile := must(program.Profile(hostInputs(program, values[1:], nil), values[0].(int)))
		steps := convert(profile.Steps, func(step rondel.Step) any {
			return []any{bytesOf(step.Label), step.Device.String(), int(step.Time), step.Ops,
				step.BytesMoved, step.BytesLive}
		})
		return []any{steps, int(profile.Call), profile.Runs, bytesOf(profile.Table), bytesOf(profile.Trace)}
	case "draw-graph":
		return bytesOf(must(program.DrawGraph()))
	case "draw-memory":
		return bytesOf(must(program.DrawMemory(byName[int](values[0]))))
	}
	panic(fmt.Errorf("no form %s", name))
}

func compile(values []any) *rondel.Program {
	body, nest, specs := values[0].(rondel.Func), values[5], each[rondel.Spec](values[6:])
	options := rondel.CompileOptions{
		Interpret: values[1].(bool), WeightNames: byName[rondel.Tensor](values[4]),
	}
	options.Target, _ = values[2].(string)
	for _, name := range each[string](values[3].([]any)) {
		options.Switches |= switches[name]
	}
	if nest == nil {
		return must(options.Compile(body, specs...))
	}
	return must(options.CompileNested(func(s *rondel.Scope, in ...rondel.Tensor) rondel.Nested {
		return untagged(nest, body(s, in...))
	}, specs...))
}

// untagged turns a nest of the protocol into Go's own values, and tagged does the reverse.
func untagged(nest any, results []rondel.Tensor) rondel.Nested {
	list, ok := nest.([]any)
	if !ok {
		return nest
	}
	items := convert(list[1:], func(item any) any { return untagged(item, results) })
	switch list[0] {
	case "result":
		return results[items[0].(int)]
	case "tuple":
		return rondel.Tuple(items)
	case "list":
		return items
	}
	pairs := map[string]any{}
	for pair := range slices.Chunk(items, 2) {
		pairs[pair[0].(string)] = pair[1]
	}
	return pairs
}

func tagged(result rondel.Nested) any {
	switch result := result.(type) {
	case rondel.Tuple:
		return append([]any{"tuple"}, convert(result, tagged)...)
	case []any:
		return append([]any{"list"}, convert(result, tagged)...)
	case map[string]any:
		items := []any{"map"}
		for _, key := range slices.Sorted(maps.Keys(result)) {
			items = append(items, key, tagged(result[key]))
		}
		return items
	}
	return result
}

func byName[T any](pairs any) map[string]T {
	values := map[string]T{}
	for _, pair := range each[[]any](pairs.([]any)) {
		values[pair[0].(string)] = pair[1].(T)
	}
	return values
}

// byPlace gives values the names of their specs, as Go runs a program only by name.
func byPlace(specs []rondel.Spec, values []any) map[string]rondel.HostTensor {
	named := map[string]rondel.HostTensor{}
	for i, value := range values {
		name := fmt.Sprint("extra", i)
		if i < len(specs) {
			name = specs[i].Name
		}
		if value != nil {
			named[name] = hostOf(value)
		}
	}
	return named
}

func hostInputs(program *rondel.Program, positional []any, named map[string]any) rondel.Inputs {
	inputs := byPlace(program.Inputs(), positional)
	for name, value := range named {
		inputs[name] = hostOf(value)
	}
	return inputs
}

func hostOf(value any) rondel.HostTensor {
	switch value := value.(type) {
	case int:
		return rondel.Number(value)
	case float64:
		return rondel.Number(value)
	case bool:
		return rondel.Number(value)
	}
	return value.(rondel.HostTensor)
}

func bytesOf(text string) rondel.HostTensor { return rondel.Uint8s([]byte(text), len(text)) }

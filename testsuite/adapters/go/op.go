package main

import (
	"reflect"

	"rondel"
)

// op calls a typed method, which the generated tables opMethods and optionMakers find.
func (e evaluator) op(name word, arguments form) any {
	method := reflect.ValueOf(opMethods[name])
	required := method.Type().NumIn() - 1
	if method.Type().IsVariadic() {
		required--
	}
	in := []reflect.Value{reflect.ValueOf(e.scope)}
	for i, argument := range each[form](arguments) {
		parameter, value := argument[0].(word), e.eval(argument[1])
		maker := reflect.ValueOf(optionMakers[parameter])
		switch {
		case i < required:
			in = append(in, e.as(method.Type().In(i+1), value))
		case len(argument) > 2: // Left at its default.
		case value != nil && maker.Type().IsVariadic():
			in = append(in, maker.CallSlice([]reflect.Value{e.as(maker.Type().In(0), value)})...)
		case value != nil:
			in = append(in, maker.Call([]reflect.Value{e.as(maker.Type().In(0), value)})...)
		case noneIsNotDefault[[2]word{name, parameter}]:
			in = append(in, maker.Call(nil)...)
		}
	}
	results := convert(method.Call(in), reflect.Value.Interface)
	if len(results) == 0 {
		return nil
	}
	if tensors, ok := results[0].([]rondel.Tensor); ok {
		return listOf(tensors)
	}
	if len(results) == 1 {
		return results[0]
	}
	return results
}

// as converts a value to the type of a parameter.
func (e evaluator) as(parameter reflect.Type, value any) reflect.Value {
	integer := func(size rondel.Size) int {
		if number, ok := size.(int); ok {
			return number
		}
		return e.scope.DimValue(size)
	}
	switch reflect.Zero(parameter).Interface().(type) {
	case int:
		value = integer(value)
	case float64:
		value = asFloat(value)
	case []int:
		value = convert(shapeOf(value), integer)
	case rondel.Shape, []rondel.Size:
		value = shapeOf(value)
	case []rondel.Tensor:
		value = each[rondel.Tensor](value.([]any))
	case rondel.Index:
		value = convert(value.([]any), func(item any) any {
			if item == nil {
				return rondel.NewAxis
			}
			return item
		})
	}
	return reflect.ValueOf(value)
}

// shapeOf flattens a size, or nested lists of sizes.
func shapeOf(value any) rondel.Shape {
	items, ok := value.([]any)
	if !ok {
		return rondel.Shape{value}
	}
	shape := rondel.Shape{}
	for _, item := range items {
		shape = append(shape, shapeOf(item)...)
	}
	return shape
}

package main

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"

	"rondel"
)

// An expression is a form, a word, a string or an int.
type (
	form []any
	word string
)

func parse(text string) any {
	open := []form{nil}
	for text != "" {
		var item any
		length := 1
		switch text[0] {
		case ' ':
		case '(':
			open = append(open, form{})
		case ')':
			item, open = open[len(open)-1], open[:len(open)-1]
		case '"':
			length = strings.IndexByte(text[1:], '"') + 2
			item = text[1 : length-1]
		default:
			if length = strings.IndexAny(text, " ()"); length < 0 {
				length = len(text)
			}
			item = word(text[:length])
			if number, err := strconv.Atoi(text[:length]); err == nil {
				item = number
			}
		}
		if item != nil {
			open[len(open)-1] = append(open[len(open)-1], item)
		}
		text = text[length:]
	}
	return open[0][0]
}

// show prints a value for observe.
func (e evaluator) show(value any) string {
	switch value := value.(type) {
	case nil:
		return "none"
	case int, int64, bool:
		return fmt.Sprint(value)
	case string, rondel.Dim:
		return fmt.Sprintf(`"%v"`, value)
	case float64:
		return fmt.Sprintf("(float %d)", int64(math.Float64bits(value)))
	case rondel.DType:
		return fmt.Sprintf("(dtype %v)", value)
	case rondel.Tensor:
		return e.show(must(e.scope.ToHost(value)))
	case rondel.HostTensor:
		sizes := strings.Trim(fmt.Sprint(value.Shape()), "[]")
		data := base64.StdEncoding.EncodeToString(value.Bytes())
		return fmt.Sprintf(`(array %v (%s) "%s")`, value.DType(), sizes, data)
	case []any:
		return "(" + strings.Join(append([]string{"list"}, convert(value, e.show)...), " ") + ")"
	}
	panic(fmt.Errorf("cannot observe a %T", value))
}

func convert[From, To any](items []From, change func(From) To) []To {
	changed := make([]To, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

func listOf[T any](items []T) []any { return convert(items, func(item T) any { return item }) }

func each[T any](items []any) []T { return convert(items, func(item any) T { return item.(T) }) }

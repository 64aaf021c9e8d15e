package rondel

import (
	"math"
	"reflect"
	"slices"

	"rondel/internal/native"
)

// A Scalar is a bool, an integer, a float or a [Dim]. Only its kind matters, not its Go type:
// beside a tensor it takes that tensor's dtype where its kind allows.
type Scalar any

// An Operand is a [Tensor] or a [Scalar].
type Operand any

// An Index is what NumPy writes between brackets. An item is a [Size], a [Slice], [Ellipsis],
// [NewAxis], a bool, a [Tensor], or a Go slice of integers or bools, which may be nested.
type Index []any

// A Slice is NumPy's Start:Stop:Step. A nil field takes its default, so Slice{} is a whole axis.
// For a kernel's reference, Start and Stop may be tensors, as in those of [Kernel.Slice].
type Slice struct{ Start, Stop, Step Size }

type indexMarker int

// Items of an [Index].
const (
	Ellipsis indexMarker = iota // all the axes that the index does not name
	NewAxis                     // a new axis of size 1
)

// words collects the arguments of one op, so that it crosses into C once. The generated methods
// call begin, then one method for each parameter, then Scope.apply.
type words struct {
	op     string
	values []native.Value
	err    error
}

func (s *Scope) begin(op string) *words {
	w := &s.words
	w.op, w.values, w.err = op, w.values[:0], nil
	return w
}

func (s *Scope) apply(op int64) Tensor {
	s.Fail(s.words.err)
	if s.inKernel {
		s.locateAccess()
	}
	return Tensor{native.Apply(s.live(), op, s.words.values)}
}

func (w *words) put(kind native.Rd_value_kind, bits int64) {
	w.values = append(w.values, native.Value{Kind: int64(kind), Bits: bits})
}

func (w *words) fail(kind error, format string, values ...any) {
	if w.err == nil {
		w.err = errorf(kind, w.op+": "+format, values...)
	}
	w.none()
}

func (w *words) none()           { w.put(native.RD_VALUE_NONE, 0) }
func (w *words) list(length int) { w.put(native.RD_VALUE_LIST, int64(length)) }
func (w *words) tensor(x Tensor) { w.put(native.RD_VALUE_TENSOR, x.handle) }
func (w *words) bool(flag bool)  { w.put(native.RD_VALUE_BOOL, cBool(flag)) }
func (w *words) int(n int)       { w.put(native.RD_VALUE_INT, int64(n)) }
func (w *words) float(x float64) { w.put(native.RD_VALUE_FLOAT, int64(math.Float64bits(x))) }
func (w *words) dtype(d DType)   { w.put(native.RD_VALUE_INT, d.number()) }
func (w *words) device(d Device) { w.put(native.RD_VALUE_INT, d.number) }

func (w *words) tensors(tensors []Tensor) {
	w.list(len(tensors))
	for _, x := range tensors {
		w.tensor(x)
	}
}

func (w *words) ints(numbers []int) {
	w.list(len(numbers))
	for _, n := range numbers {
		w.int(n)
	}
}

// oneInt passes an option that can hold several ints to an op that takes one, or none.
func (w *words) oneInt(numbers []int) {
	switch len(numbers) {
	case 0:
		w.none()
	case 1:
		w.int(numbers[0])
	default:
		w.ints(numbers)
	}
}

func (w *words) shape(shape Shape) {
	w.list(len(shape))
	for _, size := range shape {
		w.operand(size)
	}
}

// pairs passes one size as itself, which means more than a list of one does.
func (w *words) pairs(sizes Shape) {
	if len(sizes) == 1 {
		w.operand(sizes[0])
	} else {
		w.shape(sizes)
	}
}

func (w *words) choice(choice string, choices ...string) {
	if number := slices.Index(choices, choice); number >= 0 {
		w.int(number)
	} else {
		w.fail(ErrValue, "%q is not one of %q", choice, slices.Clone(choices))
	}
}

// operand passes a tensor or any scalar. The engine checks that the parameter takes that kind.
func (w *words) operand(operand any) {
	if x, ok := operand.(Tensor); ok {
		w.tensor(x)
	} else {
		w.scalar(operand)
	}
}

func (w *words) scalar(operand any) {
	if word, ok := scalar(operand); ok {
		w.values = append(w.values, word)
	} else {
		w.fail(ErrType, "%v is not a Tensor, a Dim, a number or a bool", reflect.TypeOf(operand))
	}
}

func (w *words) index(index Index) {
	w.list(len(index))
	for _, item := range index {
		switch item := item.(type) {
		case indexMarker:
			if item == Ellipsis {
				w.put(native.RD_VALUE_ELLIPSIS, 0)
			} else {
				w.none()
			}
		case Slice:
			w.put(native.RD_VALUE_SLICE, 0)
			for _, part := range [...]Size{item.Start, item.Stop, item.Step} {
				if part == nil {
					w.none()
				} else {
					w.operand(part)
				}
			}
		default:
			w.nested(item, 0)
		}
	}
}

// nested passes an operand, or Go slices of them to any depth that a tensor can have.
func (w *words) nested(item any, depth int) {
	list := reflect.ValueOf(item)
	switch {
	case list.Kind() != reflect.Slice:
		w.operand(item)
	case depth == native.RD_MAX_RANK:
		w.fail(ErrValue, "the index nests slices more than %d deep", depth)
	default:
		w.list(list.Len())
		for i := 0; i < list.Len() && w.err == nil; i++ {
			w.nested(list.Index(i).Interface(), depth+1)
		}
	}
}

// scalar returns the word of a [Scalar], and whether it is one.
func scalar(value any) (native.Value, bool) {
	kind, bits := native.RD_VALUE_INT, int64(0)
	switch special := value.(type) {
	case Dim:
		return native.Value{Kind: int64(native.RD_VALUE_DIM), Bits: special.handle}, true
	case DType, indexMarker: // Integers only by accident.
		return native.Value{}, false
	}
	switch number := reflect.ValueOf(value); {
	case number.CanInt():
		bits = number.Int()
	case number.CanFloat():
		kind, bits = native.RD_VALUE_FLOAT, int64(math.Float64bits(number.Float()))
	case number.CanUint():
		if bits = int64(number.Uint()); bits < 0 {
			kind = native.RD_VALUE_UINT
		}
	case number.Kind() == reflect.Bool:
		kind, bits = native.RD_VALUE_BOOL, cBool(number.Bool())
	default:
		return native.Value{}, false
	}
	return native.Value{Kind: int64(kind), Bits: bits}, true
}

// lastOption returns the last of an op's options that has type T.
func lastOption[T, Option any](options []Option) (found T, ok bool) {
	for i := len(options) - 1; i >= 0 && !ok; i-- {
		found, ok = any(options[i]).(T)
	}
	return found, ok
}

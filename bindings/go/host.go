package rondel

import (
	"math"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"unsafe"

	"rondel/internal/native"
)

// A HostTensor gives a dtype and a shape to a Go slice, which it shares and does not copy. The
// slice is in row-major order and must hold exactly the shape's elements; no sizes at all make a
// scalar. A mismatch is reported when the HostTensor is used.
type HostTensor struct {
	dtype DType
	data  []byte
	// A shape of low rank, and a Number, have no slice, so that they cost no allocation.
	fewSizes    [4]int
	manySizes   []int
	fewRank     uint8
	isNumber    bool
	holdsNumber bool
	number      uint64
}

// Element is the Go type of a dtype's elements. [Float16] and [BFloat16] go as their bits, in
// uint16.
type Element interface {
	bool | int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}

// Bools returns a bool tensor over data.
func Bools(data []bool, shape ...int) HostTensor { return over(Bool, data, shape) }

// Int8s returns an int8 tensor over data.
func Int8s(data []int8, shape ...int) HostTensor { return over(Int8, data, shape) }

// Int16s returns an int16 tensor over data.
func Int16s(data []int16, shape ...int) HostTensor { return over(Int16, data, shape) }

// Int32s returns an int32 tensor over data.
func Int32s(data []int32, shape ...int) HostTensor { return over(Int32, data, shape) }

// Int64s returns an int64 tensor over data.
func Int64s(data []int64, shape ...int) HostTensor { return over(Int64, data, shape) }

// Uint8s returns a uint8 tensor over data.
func Uint8s(data []uint8, shape ...int) HostTensor { return over(Uint8, data, shape) }

// Uint16s returns a uint16 tensor over data.
func Uint16s(data []uint16, shape ...int) HostTensor { return over(Uint16, data, shape) }

// Uint32s returns a uint32 tensor over data.
func Uint32s(data []uint32, shape ...int) HostTensor { return over(Uint32, data, shape) }

// Uint64s returns a uint64 tensor over data.
func Uint64s(data []uint64, shape ...int) HostTensor { return over(Uint64, data, shape) }

// Float16s returns a float16 tensor over the bits of its elements.
func Float16s(bits []uint16, shape ...int) HostTensor { return over(Float16, bits, shape) }

// BFloat16s returns a bfloat16 tensor over the bits of its elements.
func BFloat16s(bits []uint16, shape ...int) HostTensor { return over(BFloat16, bits, shape) }

// Float32s returns a float32 tensor over data.
func Float32s(data []float32, shape ...int) HostTensor { return over(Float32, data, shape) }

// Float64s returns a float64 tensor over data.
func Float64s(data []float64, shape ...int) HostTensor { return over(Float64, data, shape) }

// FromBytes returns a tensor of any dtype over its bytes, which are in the machine's order. If they
// are not aligned to its elements, a program copies it as an input and refuses it as an output.
func FromBytes(dtype DType, data []byte, shape ...int) HostTensor {
	return over(dtype, data, shape)
}

// Number returns the value of a [ScalarKind] or [DimKind] input, for [Inputs]. Only its kind
// matters, not its Go type.
func Number[T Element | int | uint](value T) HostTensor {
	h := HostTensor{dtype: Int64, isNumber: true}
	switch number := reflect.ValueOf(value); {
	case number.CanInt():
		h.number = uint64(number.Int())
	case number.CanUint():
		h.dtype, h.number = Uint64, number.Uint()
	case number.CanFloat():
		h.dtype, h.number = Float64, math.Float64bits(number.Float())
	default:
		h.dtype, h.number = Bool, uint64(cBool(number.Bool()))
	}
	return h
}

// AsNumber returns a tensor's one element as a [Number] that follows changes to the slice, for
// [Program.Prepare].
func (h HostTensor) AsNumber() HostTensor {
	h.holdsNumber, h.fewRank, h.manySizes = true, 0, nil
	return h
}

// DType returns the type of the elements.
func (h HostTensor) DType() DType { return h.dtype }

// Shape returns the size of each axis.
func (h HostTensor) Shape() []int { return cloneSizes(h.sizes()) }

// Bytes returns the tensor's memory, not a copy.
func (h HostTensor) Bytes() []byte { return h.data }

// Elements returns the tensor's memory, not a copy. T must be its dtype's Go type.
func Elements[T Element](h HostTensor) ([]T, error) {
	if wanted := reflect.TypeFor[T]().Kind(); wanted != goKinds[h.dtype] {
		return nil, errorf(ErrType, "a tensor of %v cannot be read as []%v", h.dtype, wanted)
	}
	return reinterpret[T](h.data), nil
}

var goKinds = map[DType]reflect.Kind{
	Bool: reflect.Bool,
	Int8: reflect.Int8, Int16: reflect.Int16, Int32: reflect.Int32, Int64: reflect.Int64,
	Uint8: reflect.Uint8, Uint16: reflect.Uint16, Uint32: reflect.Uint32, Uint64: reflect.Uint64,
	Float16: reflect.Uint16, BFloat16: reflect.Uint16,
	Float32: reflect.Float32, Float64: reflect.Float64,
}

// elementSizes spares each use of a host tensor a call into C.
var elementSizes = func() (sizes [Float64 + 1]int) {
	for dtype := range sizes {
		sizes[dtype] = DType(dtype).Size()
	}
	return sizes
}()

func over[T Element](dtype DType, data []T, shape []int) HostTensor {
	h := HostTensor{dtype: dtype, data: reinterpret[byte](data)}
	if len(shape) > len(h.fewSizes) {
		h.manySizes = cloneSizes(shape)
	} else {
		h.fewRank = uint8(copy(h.fewSizes[:], shape))
	}
	return h
}

func (h *HostTensor) sizes() []int {
	if h.manySizes != nil {
		return h.manySizes
	}
	return h.fewSizes[:h.fewRank]
}

// cloneSizes, unlike slices.Clone, lets its argument stay on the stack.
func cloneSizes(shape []int) []int {
	clone := make([]int, len(shape))
	copy(clone, shape)
	return clone
}

func reinterpret[To, From Element](from []From) []To {
	count := uintptr(len(from)) * unsafe.Sizeof(*new(From)) / unsafe.Sizeof(*new(To))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*To)(unsafe.Pointer(&from[0])), count)
}

// byteCount returns the bytes that a dtype and a shape need.
func byteCount(dtype DType, shape []int) (int, error) {
	if !dtype.valid() {
		return 0, errorf(ErrType, "%v is not a dtype", dtype)
	}
	if len(shape) > 0 && slices.Min(shape) < 0 {
		return 0, errorf(ErrValue, "shape %v has a negative size", cloneSizes(shape))
	}
	if slices.Contains(shape, 0) {
		return 0, nil
	}
	bytes := elementSizes[dtype]
	for _, size := range shape {
		if bytes > math.MaxInt/size {
			return 0, errorf(ErrValue, "the size of shape %v overflows", cloneSizes(shape))
		}
		bytes *= size
	}
	return bytes, nil
}

// describe fills in a spec whose sizes are all numbers, and returns the bytes that it needs.
func describe(spec *native.Spec, dtype DType, shape []int) (int, error) {
	if err := checkRank(len(shape)); err != nil {
		return 0, err
	}
	spec.DType, spec.Rank = dtype.number(), int64(len(shape))
	for axis, size := range shape {
		spec.Shape[axis] = int64(size)
	}
	return byteCount(dtype, shape)
}

// sizes is the inverse of describe.
func sizes(spec *native.Spec) []int {
	shape := make([]int, spec.Rank)
	for axis := range shape {
		shape[axis] = int(spec.Shape[axis])
	}
	return shape
}

// lend shows the tensor to C through array, for as long as pinner holds it.
func (h HostTensor) lend(array *native.Array, pinner *runtime.Pinner) error {
	if h.isNumber || h.holdsNumber {
		return errorf(ErrType, "expected a tensor, got a Number")
	}
	bytes, err := describe(&array.Spec, h.dtype, h.sizes())
	if err != nil {
		return err
	}
	if bytes != len(h.data) {
		return errorf(ErrValue, "%v of shape %v needs %d bytes, but its slice has %d",
			h.dtype, h.Shape(), bytes, len(h.data))
	}
	array.Data, array.Bytes = unsafe.SliceData(h.data), int64(bytes)
	if bytes > 0 {
		pinner.Pin(array.Data)
	}
	return nil
}

// aligned returns the tensor, or a copy if its memory is not aligned to its elements. Go aligns
// bytes only by chance, even at the start of an allocation.
func (h HostTensor) aligned() HostTensor {
	if h.dtype.valid() &&
		uintptr(unsafe.Pointer(unsafe.SliceData(h.data)))%uintptr(elementSizes[h.dtype]) != 0 {
		h.data = append(alignedBytes(len(h.data))[:0], h.data...)
	}
	return h
}

func alignedBytes(count int) []byte {
	return reinterpret[byte](make([]uint64, (count+7)/8))[:count:count]
}

// machineMemory bounds allocate, since Go ends the process when the system refuses it memory.
var machineMemory = sync.OnceValue(func() uint64 {
	var info syscall.Sysinfo_t
	if syscall.Sysinfo(&info) != nil {
		return math.MaxInt
	}
	return (info.Totalram + info.Totalswap) * uint64(info.Unit)
})

// allocate returns a zeroed tensor.
func allocate(dtype DType, shape []int) (HostTensor, error) {
	bytes, err := byteCount(dtype, shape)
	if err != nil {
		return HostTensor{}, err
	}
	if uint64(bytes) > machineMemory() {
		return HostTensor{}, errorf(ErrMemory, "%v of shape %v needs %d bytes, more than the machine has",
			dtype, shape, bytes)
	}
	return over(dtype, alignedBytes(bytes), shape), nil
}

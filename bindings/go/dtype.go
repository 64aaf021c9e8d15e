package rondel

import (
	"fmt"

	"rondel/internal/native"
)

// DType is the type of a tensor's elements. Its zero value is not a dtype.
type DType int

// The dtypes.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
)

func (d DType) number() int64    { return int64(d) - 1 }
func (d DType) valid() bool      { return d >= Bool && d <= Float64 }
func dtypeOf(number int64) DType { return DType(number + 1) }

// String returns a name such as "float32".
func (d DType) String() string {
	if name := native.Rd_dtype_name(d.number()); name != nil {
		return native.String(name)
	}
	return fmt.Sprintf("DType(%d)", int(d))
}

// Size returns the bytes in one element.
func (d DType) Size() int { return int(native.Rd_dtype_size(d.number())) }

// Limits are the extremes of a dtype.
type Limits struct {
	MinInteger     int64   // of an integer dtype
	MaxInteger     uint64  // of an integer dtype
	Max            float64 // the largest finite float
	Epsilon        float64 // the gap between 1 and the next float
	SmallestNormal float64 // the smallest positive float with full precision
}

// Limits returns the extremes of the dtype.
func (d DType) Limits() (Limits, error) {
	var limits native.Limits
	var failure native.Error
	code := native.Rd_dtype_get_limits(d.number(), &limits, &failure)
	return Limits(limits), check(code, &failure)
}

// Promote returns the dtype in which an op on tensors of dtypes a and b computes.
func Promote(a, b DType) (DType, error) {
	result := DType(0).number()
	var failure native.Error
	code := native.Rd_dtype_promote(a.number(), b.number(), &result, &failure)
	return dtypeOf(result), check(code, &failure)
}

// Device is where a tensor lives. Its zero value is "cpu".
type Device struct{ number int64 }

// ParseDevice reads a name such as "cpu" or "cpu:1".
func ParseDevice(name string) (Device, error) {
	text, err := cString(name)
	if err != nil {
		return Device{}, err
	}
	var device Device
	var failure native.Error
	code := native.Rd_device_parse(text, &device.number, &failure)
	return device, check(code, &failure)
}

// String returns the device's name.
func (d Device) String() string { return native.String(native.Rd_device_name(d.number)) }

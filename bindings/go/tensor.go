package rondel

import (
	"runtime"
	"unsafe"

	"rondel/internal/native"
)

// A Tensor is a handle, which is cheap to copy and to compare, and which any goroutine may use. It
// dies with its scope, or with the capture that made it, unless [Scope.Keep] keeps it. Using a dead
// tensor, or the zero Tensor, is an [ErrClosed].
type Tensor struct{ handle int64 }

// Close frees a kept tensor, or frees a scope's tensor early.
func (t Tensor) Close() error { return release(t.handle, "tensor") }

// handles returns tensors as the array that C takes.
func handles(tensors []Tensor) (first *int64, count int64) {
	// A copy, as the caller's slice may lie in an object that holds Go pointers.
	flat := make([]int64, len(tensors))
	for i, tensor := range tensors {
		flat[i] = tensor.handle
	}
	return unsafe.SliceData(flat), int64(len(flat))
}

// Keep hands x from the scope to the caller, who must close it, and returns it. A tensor that is
// kept during a capture is one of that capture's outputs.
func (s *Scope) Keep(x Tensor) Tensor {
	native.Rd_keep(s.live(), x.handle)
	return x
}

// Spec returns the dtype, shape and device of x. It computes nothing.
func (s *Scope) Spec(x Tensor) (Spec, error) {
	var spec native.Spec
	if native.Rd_tensor_spec(s.live(), x.handle, &spec) != native.RD_OK {
		return Spec{}, s.Err()
	}
	return specOf(&spec), nil
}

// DType returns the dtype of x.
func (s *Scope) DType(x Tensor) DType {
	spec, _ := s.Spec(x)
	return spec.DType
}

// Device returns the device of x.
func (s *Scope) Device(x Tensor) Device {
	spec, _ := s.Spec(x)
	return spec.Device
}

// Shape returns the shape of x, which is nil after an error. [Scope.Size] is safer than indexing
// it.
func (s *Scope) Shape(x Tensor) Shape {
	spec, _ := s.Spec(x)
	return spec.Shape
}

// Size returns the size of an axis of x. Negative axes count from the end.
func (s *Scope) Size(x Tensor, axis int) Size {
	shape := s.Shape(x)
	if axis < -len(shape) || axis >= len(shape) {
		s.Fail(errorf(ErrValue, "axis %d is out of range for shape %v", axis, shape))
		return 0
	}
	return shape[(axis+len(shape))%len(shape)]
}

// FromHost copies host memory into a new tensor on "cpu".
func (s *Scope) FromHost(host HostTensor) Tensor { return s.FromHostOn(Device{}, host) }

// FromHostOn copies host memory into a new tensor on a device.
func (s *Scope) FromHostOn(device Device, host HostTensor) Tensor {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var array native.Array
	s.Fail(host.lend(&array, &pinner))
	array.Device = device.number
	return Tensor{native.Rd_tensor_from_array(s.live(), &array)}
}

// ToHost computes x and copies it to new host memory.
func (s *Scope) ToHost(x Tensor) (HostTensor, error) {
	spec, _ := s.Spec(x)
	shape := make([]int, len(spec.Shape))
	for axis, size := range spec.Shape {
		shape[axis] = s.DimValue(size)
	}
	if err := s.Err(); err != nil {
		return HostTensor{}, err
	}
	host, err := allocate(spec.DType, shape)
	s.Fail(err)
	s.locateRead()
	data, bytes := unsafe.SliceData(host.data), int64(len(host.data))
	if native.Rd_tensor_read(s.live(), x.handle, data, bytes) != native.RD_OK {
		return HostTensor{}, s.Err()
	}
	return host, nil
}

// Read computes x and returns its elements in row-major order. T must be its dtype's Go type.
func Read[T Element](s *Scope, x Tensor) ([]T, error) {
	host, err := s.ToHost(x)
	if err != nil {
		return nil, err
	}
	elements, err := Elements[T](host)
	s.Fail(err)
	return elements, err
}

// LoadSafetensors reads every tensor of a safetensors file into the scope.
func (s *Scope) LoadSafetensors(path string) (map[string]Tensor, error) {
	text := s.text(path)
	native.Rd_load_safetensors(s.live(), text)
	tensors, err := s.results()
	if err != nil {
		return nil, err
	}
	byName := make(map[string]Tensor, len(tensors))
	for i, tensor := range tensors {
		byName[native.String(native.Rd_result_name(s.handle, int64(i)))] = tensor
	}
	return byName, nil
}

package rondel

import (
	"sync"
	"unsafe"

	"rondel/internal/native"
)

// A DLPack owns a DLManagedTensorVersioned, the form in which libraries exchange tensors. Its
// holder must close it or detach it. Any goroutine may use it.
type DLPack struct {
	mutex   sync.RWMutex
	managed *byte
}

// AdoptDLPack takes over another library's DLManagedTensorVersioned, which must not be in Go's
// memory. One of a major version other than 1 is deleted and refused.
func AdoptDLPack(managed unsafe.Pointer) (*DLPack, error) {
	if managed == nil {
		return nil, errorf(ErrValue, "the DLPack tensor is nil")
	}
	if native.Dlpack_tensor((*byte)(managed)) == nil {
		native.Dlpack_delete((*byte)(managed))
		return nil, errorf(ErrUnsupported, "the DLPack tensor's major version is not 1")
	}
	return &DLPack{managed: (*byte)(managed)}, nil
}

// ToDLPack computes x and shares its value, read-only. Later writes to x do not change it.
func (s *Scope) ToDLPack(x Tensor) (*DLPack, error) {
	s.locateRead()
	managed := native.Rd_tensor_to_dlpack(s.live(), x.handle)
	if managed == nil {
		return nil, s.Err()
	}
	return &DLPack{managed: managed}, nil
}

// FromDLPack copies d, with any strides, into a new tensor. It leaves d open.
func (s *Scope) FromDLPack(d *DLPack) (x Tensor) {
	s.Fail(d.use(func(managed *byte) {
		x.handle = native.Rd_tensor_from_dlpack(s.live(), native.Dlpack_tensor(managed))
	}))
	return x
}

// Data returns the first element, which is valid while d is open, and whether writing is forbidden.
func (d *DLPack) Data() (first unsafe.Pointer, readOnly bool, err error) {
	err = d.use(func(managed *byte) {
		first = unsafe.Pointer(native.Dlpack_first_element(managed))
		readOnly = native.Dlpack_is_read_only(managed) != 0
	})
	return first, readOnly, err
}

// Detach closes d and hands its DLManagedTensorVersioned to a consumer, which calls the deleter.
func (d *DLPack) Detach() (unsafe.Pointer, error) {
	if d == nil {
		return nil, errDLPackClosed
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	managed := d.managed
	if managed == nil {
		return nil, errDLPackClosed
	}
	d.managed = nil
	return unsafe.Pointer(managed), nil
}

// Close calls the tensor's deleter.
func (d *DLPack) Close() error {
	managed, err := d.Detach()
	if err == nil {
		native.Dlpack_delete((*byte)(managed))
	}
	return err
}

var errDLPackClosed = errorf(ErrClosed, "the DLPack tensor is closed")

func (d *DLPack) use(action func(managed *byte)) error {
	if d == nil {
		return errDLPackClosed
	}
	d.mutex.RLock()
	defer d.mutex.RUnlock()
	if d.managed == nil {
		return errDLPackClosed
	}
	action(d.managed)
	return nil
}

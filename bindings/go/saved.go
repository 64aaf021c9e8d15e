package rondel

import (
	"bytes"
	"runtime"
	"strings"
	"unsafe"

	"rondel/internal/native"
)

// Save writes the program, with its weights and its current state, replacing any file at path in
// one step. It holds code for the targets, such as "x86-64-v3" or "sm_90". With none, it holds code
// for both CPU levels, and for the GPU of a program whose tensors are on one.
func (p *Program) Save(path string, targets ...string) error {
	defer runtime.KeepAlive(p)
	_, err := inScope(func(s *Scope) native.Rd_code {
		file, names := s.text(path), s.optionalText(strings.Join(targets, ","))
		return native.Rd_program_save(s.live(), p.handle, file, names)
	})
	return err
}

// MarshalBinary returns what [Program.Save] writes, with the program's load options, for
// [LoadBytes]. A loaded program keeps the code of all its file's targets.
func (p *Program) MarshalBinary() ([]byte, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) []byte {
		var size int64
		data := native.Rd_program_to_bytes(s.live(), p.handle, &size)
		return bytes.Clone(unsafe.Slice(data, size))
	})
}

// LoadOptions configure [Load]. The zero value is the default.
type LoadOptions struct {
	// Device is a GPU to run on. The zero value leaves the program on the devices that it had.
	Device Device
	// Threads is the most that one call uses. Zero means all of [Threads].
	Threads int
	// MaxConcurrency makes calls beyond this many wait. Zero means no limit.
	MaxConcurrency int
	// MemoryLimit makes a call whose [Memory] adds up to more an [ErrMemory]. Zero means no limit.
	MemoryLimit int64
	// MaxTarget is a CPU level above which no code is used, such as "x86-64-v3".
	MaxTarget string
	// CopyWeights reads the file rather than mapping it, so that it may then change.
	CopyWeights bool
	// FreshSeed gives each load random numbers of its own. Otherwise all go on from the saved seed.
	FreshSeed bool
}

// Load checks a saved file and makes a program of it. A file holds native code, so trust it as you
// would a shared library. While the program lives, its file may be deleted or saved over, but not
// changed in place.
func Load(path string) (*Program, error) { return LoadOptions{}.Load(path) }

// Load is like the function [Load].
func (o LoadOptions) Load(path string) (*Program, error) {
	file, err := cString(path)
	if err != nil {
		return nil, err
	}
	return o.open(func(options *native.LoadOptions, failure *native.Error) int64 {
		return native.Rd_program_load(file, options, failure)
	})
}

// LoadBytes is like [Load], from a copy that it makes of a saved file's bytes, or of those of
// [Program.MarshalBinary], whose load options it then uses.
func LoadBytes(data []byte) (*Program, error) {
	return LoadOptions{}.open(func(_ *native.LoadOptions, failure *native.Error) int64 {
		return fromBytes(data, nil, failure)
	})
}

// LoadBytes is like the function [LoadBytes], with these options in place of any in the bytes.
func (o LoadOptions) LoadBytes(data []byte) (*Program, error) {
	return o.open(func(options *native.LoadOptions, failure *native.Error) int64 {
		return fromBytes(data, options, failure)
	})
}

func fromBytes(data []byte, options *native.LoadOptions, failure *native.Error) int64 {
	return native.Rd_program_from_bytes(unsafe.SliceData(data), int64(len(data)), options, failure)
}

// open makes a program of the handle that load returns.
func (o LoadOptions) open(load func(*native.LoadOptions, *native.Error) int64) (*Program, error) {
	s := NewScope()
	defer s.Close()
	options := native.LoadOptions{
		Device:         o.Device.number,
		Threads:        int64(o.Threads),
		MaxConcurrency: int64(o.MaxConcurrency),
		MemoryLimit:    o.MemoryLimit,
		MaxTarget:      s.optionalText(o.MaxTarget),
		CopyWeights:    cBool(o.CopyWeights),
		FreshSeed:      cBool(o.FreshSeed),
	}
	if err := s.Err(); err != nil {
		return nil, err
	}
	options.Size = unsafe.Sizeof(options)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(options.MaxTarget)
	var failure native.Error
	handle := load(&options, &failure)
	s.Fail(check(native.Rd_code(failure.Code), &failure))
	return newProgram(s, handle)
}

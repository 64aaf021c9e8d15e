// Package native is rondel.h as SWIG wraps it, with Go mirrors of its structs.
package native

// #cgo pkg-config: rondel
// #include "rondel.h"
import "C"

import "unsafe"

// Error mirrors rd_error.
type Error struct {
	Code    int32
	Message [RD_MAX_MESSAGE]byte
}

// Spec mirrors rd_spec.
type Spec struct {
	DType, Device, Rank int64
	Shape               [RD_MAX_RANK]int64
}

// Array mirrors rd_array. Data must be pinned while C sees it.
type Array struct {
	Spec
	Data  *byte
	Bytes int64
}

// Limits mirrors rd_dtype_limits.
type Limits struct {
	MinInteger                   int64
	MaxInteger                   uint64
	Max, Epsilon, SmallestNormal float64
}

// Value mirrors rd_value.
type Value struct{ Kind, Bits int64 }

// JitOptions mirrors rd_jit_options.
type JitOptions struct {
	Size                   uintptr
	MaxCaptures, FullGraph int64
}

// CompileOptions mirrors rd_compile_options. Target must be pinned while C sees it.
type CompileOptions struct {
	Size      uintptr
	Target    *byte
	Interpret int64
	Switches  int64
}

// LoadOptions mirrors rd_load_options. MaxTarget must be pinned while C sees it.
type LoadOptions struct {
	Size                                         uintptr
	Device, Threads, MaxConcurrency, MemoryLimit int64
	MaxTarget                                    *byte
	CopyWeights, FreshSeed                       int64
}

// Memory mirrors rd_memory.
type Memory struct {
	Size                    uintptr
	Weights, Arena, Outputs int64
}

// CheckOptions mirrors rd_check_options.
type CheckOptions struct {
	Size                                                        uintptr
	IgnoreRaces, Copies, Uninitialized, SkipFloatingPoint, Seed int64
}

// Access mirrors rd_access.
type Access struct {
	Kind, GridRank int64
	Step           [RD_MAX_RANK]int64
	Place          [RD_MAX_FINDING_TEXT]byte
}

// Finding mirrors rd_finding.
type Finding struct {
	Size              uintptr
	Kind              int64
	Kernel, Reference [RD_MAX_FINDING_TEXT]byte
	Rank              int64
	Element           [RD_MAX_RANK]int64
	AccessCount       int64
	Accesses          [2]Access
}

// A struct that does not carry its own size fails to compile here if the header disagrees.
var (
	_ [C.sizeof_rd_access]byte       = [unsafe.Sizeof(Access{})]byte{}
	_ [C.sizeof_rd_error]byte        = [unsafe.Sizeof(Error{})]byte{}
	_ [C.sizeof_rd_spec]byte         = [unsafe.Sizeof(Spec{})]byte{}
	_ [C.sizeof_rd_array]byte        = [unsafe.Sizeof(Array{})]byte{}
	_ [C.sizeof_rd_dtype_limits]byte = [unsafe.Sizeof(Limits{})]byte{}
	_ [C.sizeof_rd_value]byte        = [unsafe.Sizeof(Value{})]byte{}
)

// String copies terminated text. Nil is the empty string.
func String(text *byte) string { return C.GoString((*C.char)(unsafe.Pointer(text))) }

package rondel

import (
	"unsafe"

	"rondel/internal/native"
)

// A Check has the checker run a kernel, on the CPU. The zero value finds all that it can.
type Check struct {
	// IgnoreRaces allows two accesses that nothing orders, even if one of them is a write.
	IgnoreRaces bool
	// Copies says when an asynchronous copy moves its data.
	Copies CopyTime
	// Uninitialized says what a load gives from memory that nothing wrote.
	Uninitialized UninitializedMode
	// SkipFloatingPoint runs no float arithmetic, and makes its results infinity.
	SkipFloatingPoint bool
	// Seed decides the order in which parallel steps run.
	Seed int64
}

// A CopyTime is when the checker has an asynchronous copy move its data.
type CopyTime int

const (
	// OnWait is as late as a copy may run.
	OnWait CopyTime = iota
	// OnStart is as early as a copy may run.
	OnStart
)

// An UninitializedMode is what the checker does with a load from memory that nothing wrote.
type UninitializedMode int

const (
	// UninitializedError makes it a finding.
	UninitializedError UninitializedMode = iota
	// UninitializedNaN gives NaN, or the dtype's largest value if it has none.
	UninitializedNaN
	// UninitializedZero gives zero.
	UninitializedZero
)

func (c *Check) toNative() *native.CheckOptions {
	if c == nil {
		return nil
	}
	return &native.CheckOptions{
		Size:              unsafe.Sizeof(native.CheckOptions{}),
		IgnoreRaces:       cBool(c.IgnoreRaces),
		Copies:            int64(c.Copies),
		Uninitialized:     int64(c.Uninitialized),
		SkipFloatingPoint: cBool(c.SkipFloatingPoint),
		Seed:              c.Seed,
	}
}

// A FindingKind says what the checker found.
type FindingKind string

// The kinds of finding.
const (
	FindingRace           FindingKind = "race" // two accesses, one of them a write, that nothing orders
	FindingUninitialized  FindingKind = "uninitialized"
	FindingOutOfBounds    FindingKind = "out_of_bounds"
	FindingUnmatchedWait  FindingKind = "unmatched_wait"  // a wait with no copy to wait for
	FindingUnfinishedCopy FindingKind = "unfinished_copy" // a copy that nothing waits for
)

// An AccessKind says what a kernel did to memory.
type AccessKind string

// The kinds of access.
const (
	AccessRead      AccessKind = "read"
	AccessWrite     AccessKind = "write"
	AccessCopyRead  AccessKind = "copy_read"
	AccessCopyWrite AccessKind = "copy_write"
	AccessWait      AccessKind = "wait"
)

// By their numbers in C.
var (
	findingKinds = [...]FindingKind{
		FindingRace, FindingUninitialized, FindingOutOfBounds, FindingUnmatchedWait,
		FindingUnfinishedCopy,
	}
	accessKinds = [...]AccessKind{AccessRead, AccessWrite, AccessCopyRead, AccessCopyWrite, AccessWait}
)

// An Access is one side of a finding. That of an asynchronous copy has the step and the place of its
// start.
type Access struct {
	Kind  AccessKind
	Step  []int  // its index along each axis of the grid
	Place string // such as "model.go:12"
}

// A KernelCheckError is a finding of the checker, for [errors.As].
type KernelCheckError struct {
	Kind      FindingKind
	Kernel    string // the kernel's name
	Reference string // the name of its input, output, scratch or semaphore
	Element   []int  // the index in the whole array, not in a block
	// Accesses are two for a race, none for a result that was left unwritten, and otherwise one.
	Accesses []Access
	message  string
}

// Error returns the finding as a sentence.
func (e *KernelCheckError) Error() string { return "rondel: " + e.message }

// Unwrap returns [ErrKernelCheck].
func (e *KernelCheckError) Unwrap() error { return ErrKernelCheck }

func readFinding(message *byte) error {
	found := native.Finding{Size: unsafe.Sizeof(native.Finding{})}
	if native.Rd_finding_read(message, &found, nil) != native.RD_OK {
		return &kindError{ErrKernelCheck, native.String(message)} // A custom op may use the code too.
	}
	finding := &KernelCheckError{
		Kind:      findingKinds[found.Kind],
		Kernel:    native.String(&found.Kernel[0]),
		Reference: native.String(&found.Reference[0]),
		Element:   ints(found.Element[:found.Rank]),
		message:   native.String(message),
	}
	for _, access := range found.Accesses[:found.AccessCount] {
		finding.Accesses = append(finding.Accesses, Access{
			accessKinds[access.Kind], ints(access.Step[:access.GridRank]), native.String(&access.Place[0]),
		})
	}
	return finding
}

func ints(numbers []int64) []int {
	converted := make([]int, len(numbers))
	for i, number := range numbers {
		converted[i] = int(number)
	}
	return converted
}

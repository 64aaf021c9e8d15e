package rondel

import (
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"rondel/internal/native"
)

// locateRead tells the open capture, if any, which line of the user's is about to read a value.
// That makes the engine record the whole call, so it is only for what would break the graph anyway.
func (s *Scope) locateRead() {
	if s.openCaptures > 0 {
		place := s.text(callerPlace())
		native.Rd_jit_locate_read(s.live(), place)
	}
}

// locateMask is locateRead for an index, which is read if it holds a mask.
func (s *Scope) locateMask(index Index) {
	isMask := func(item any) bool {
		x, ok := item.(Tensor)
		return ok && s.DType(x) == Bool
	}
	if s.openCaptures > 0 && slices.ContainsFunc(index, isMask) {
		s.locateRead()
	}
}

// callerPlace returns the file and line that called into this package, such as "model.go:12".
func callerPlace() string {
	var counters [16]uintptr
	frames := runtime.CallersFrames(counters[:runtime.Callers(1, counters[:])])
	frame, more := frames.Next()
	for own := packageOf(frame); more && packageOf(frame) == own; {
		frame, more = frames.Next()
	}
	return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
}

func packageOf(frame runtime.Frame) string {
	folder, name := path.Split(frame.Function)
	name, _, _ = strings.Cut(name, ".")
	return folder + name
}

package rondel

import (
	"runtime"
	"time"
	"unsafe"

	"rondel/internal/native"
)

// A Profile says where the time of a call goes. Each time is the median of the runs.
type Profile struct {
	Steps []Step
	Call  time.Duration // of an ordinary call, whose steps go in batches
	Runs  int
	Table string // the steps with their time, GFLOP/s and GB/s
	Trace string // JSON that Perfetto opens
}

// A Step is a kernel or a copy, run alone.
type Step struct {
	Label      string // what it computes
	Device     Device
	Time       time.Duration
	Ops        int64
	BytesMoved int64 // of the elements that it reads and writes
	BytesLive  int64 // of the intermediates that are in use meanwhile
}

// String returns the table.
func (p Profile) String() string { return p.Table }

// Profile times each step over that many runs. Zero means as many as fit in a fifth of a second.
// The runs work on copies of the state and of writable inputs, so they change nothing.
func (p *Program) Profile(inputs Inputs, runs int) (Profile, error) {
	c := p.newCall()
	defer c.finish()
	if err := c.lendInputs(inputs, orAlignedCopy); err != nil {
		return Profile{}, err
	}
	handle := native.Rd_program_profile(
		p.handle, unsafe.SliceData(c.inputs), int64(len(c.inputs)), int64(runs), c.failure)
	if handle == 0 {
		return Profile{}, check(native.Rd_code(c.failure.Code), c.failure)
	}
	defer native.Rd_release(handle)
	return inScope(func(s *Scope) Profile { return readProfile(s, handle) })
}

func readProfile(s *Scope, handle int64) Profile {
	figure := func(figure native.Rd_figure, step int) (value int64) {
		native.Rd_profile_figure(s.live(), handle, int64(figure), int64(step), &value)
		return value
	}
	steps := make([]Step, figure(native.RD_FIGURE_STEPS, 0))
	for i := range steps {
		steps[i] = Step{
			Label:      native.String(native.Rd_profile_label(s.live(), handle, int64(i))),
			Device:     Device{figure(native.RD_FIGURE_STEP_DEVICE, i)},
			Time:       time.Duration(figure(native.RD_FIGURE_STEP_NANOSECONDS, i)),
			Ops:        figure(native.RD_FIGURE_STEP_OPS, i),
			BytesMoved: figure(native.RD_FIGURE_STEP_BYTES_MOVED, i),
			BytesLive:  figure(native.RD_FIGURE_STEP_BYTES_LIVE, i),
		}
	}
	return Profile{
		Steps: steps,
		Call:  time.Duration(figure(native.RD_FIGURE_CALL_NANOSECONDS, 0)),
		Runs:  int(figure(native.RD_FIGURE_RUNS, 0)),
		Table: native.String(native.Rd_profile_table(s.live(), handle)),
		Trace: native.String(native.Rd_profile_trace(s.live(), handle)),
	}
}

// DrawGraph returns the program's graph in Graphviz's DOT.
func (p *Program) DrawGraph() (string, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) string {
		return native.String(native.Rd_program_draw_graph(s.live(), p.handle))
	})
}

// DrawMemory returns the memory plan in SVG: each intermediate's lifetime against its offset.
func (p *Program) DrawMemory(dims Dims) (string, error) {
	defer runtime.KeepAlive(p)
	return inScope(func(s *Scope) string {
		names, values, err := dims.native()
		s.Fail(err)
		return native.String(
			native.Rd_program_draw_memory(s.live(), p.handle, names, values, int64(len(dims))))
	})
}

package rondel

import (
	"context"
	"runtime"
)

// A PreparedCall is a [Program.RunInto] whose names are resolved and whose slices stay pinned. Each
// run reads what the inputs' slices hold then, and makes no garbage unless it is the first with a
// context that can end. Give each goroutine its own: those that share one take turns.
type PreparedCall struct {
	turn     room
	prepared *prepared // Nil once it is closed.
	cleanup  runtime.Cleanup
}

type prepared struct {
	call   *call
	shapes [][]int // Of the outputs.
	// The canceller follows the last run's context, which has this Done channel.
	canceller canceller
	done      <-chan struct{}
}

// Prepare checks the names, dtypes and shapes of a [Program.RunInto] once, for many runs. An input
// that is a number keeps its value, unless it is made by [HostTensor.AsNumber].
func (p *Program) Prepare(outputs Outputs, inputs Inputs) (*PreparedCall, error) {
	state := &prepared{call: p.newCall()}
	err := state.call.lendInputs(inputs, inPlace)
	if err == nil {
		err = state.call.lendOutputs(outputs)
	}
	if err != nil {
		state.release()
		return nil, err
	}
	for i := range state.call.outputs {
		state.shapes = append(state.shapes, sizes(&state.call.outputs[i].Spec))
	}
	c := &PreparedCall{turn: make(room, 1), prepared: state}
	c.cleanup = runtime.AddCleanup(c, (*prepared).release, state)
	return c, nil
}

// Run runs the program into the outputs. The context counts as it does for [Program.Run].
func (c *PreparedCall) Run(ctx context.Context) error {
	if err := c.turn.enter(ctx); err != nil {
		return err
	}
	defer c.turn.leave()
	defer runtime.KeepAlive(c)
	if c.prepared == nil {
		return errorf(ErrClosed, "the prepared call is closed")
	}
	return c.prepared.run(ctx)
}

// Close lets go of the slices, once a run in progress has finished. The garbage collector otherwise
// does so in its own time.
func (c *PreparedCall) Close() error {
	c.turn.enter(context.Background())
	defer c.turn.leave()
	if c.prepared == nil {
		return errorf(ErrClosed, "the prepared call is already closed")
	}
	c.cleanup.Stop()
	c.prepared.release()
	c.prepared = nil
	return nil
}

func (p *prepared) run(ctx context.Context) error {
	program := p.call.program
	if err := program.room.enter(ctx); err != nil {
		return err
	}
	defer program.room.leave()
	if done := ctx.Done(); done != p.done {
		next, err := follow(ctx)
		if err != nil {
			return err
		}
		p.canceller.close()
		p.canceller, p.done = next, done
	}
	if err := p.call.runUntil(p.canceller); err != nil {
		return err
	}
	// A number among the inputs may have changed a size.
	for i, shape := range p.shapes {
		if err := checkShape(&p.call.outputs[i].Spec, shape); err != nil {
			return inArgument("output", program.outputs[i].Name, err)
		}
	}
	return nil
}

func (p *prepared) release() {
	p.canceller.close()
	p.call.finish()
}

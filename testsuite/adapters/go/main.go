// The adapter that runs the shared suite through Rondel's Go API. See testsuite/PROTOCOL.md.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"rondel"
)

// A session is what one case shares between its goroutines.
type session struct {
	mutex   sync.Mutex
	output  *bufio.Writer
	closers []io.Closer
	log     strings.Builder
}

func (s *session) println(words ...any) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	fmt.Fprintln(s.output, words...)
}

// own closes a thing when the case ends, and returns it.
func (s *session) own(closer io.Closer) any {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.closers = append(s.closers, closer)
	return closer
}

var errHost = errors.New("thrown by the case")

var codes = map[error]string{
	rondel.ErrValue:          "value",
	rondel.ErrType:           "type",
	rondel.ErrIndex:          "index",
	rondel.ErrMemory:         "memory",
	rondel.ErrJit:            "jit",
	rondel.ErrClosed:         "closed",
	rondel.ErrIO:             "io",
	rondel.ErrUnsupported:    "unsupported",
	rondel.ErrInternal:       "internal",
	rondel.ErrKernelCheck:    "kernel_check",
	context.Canceled:         "cancelled",
	context.DeadlineExceeded: "deadline",
	errHost:                  "host",
}

// report returns an error's code and message.
func report(err error) string {
	code := "adapter"
	for kind, name := range codes {
		if errors.Is(err, kind) {
			code = name
		}
	}
	return code + " " + strings.ReplaceAll(err.Error(), "\n", " ")
}

// Errors travel through the evaluator as panics, which raise and must start and catch ends.
func raise(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	raise(err)
	return value
}

func catch(action func()) (err error) {
	defer func() {
		switch thrown := recover().(type) {
		case nil:
		case error:
			err = thrown
		default:
			err = fmt.Errorf("%v", thrown)
		}
	}()
	action()
	return nil
}

func runCase(line string, output *bufio.Writer) {
	s := &session{output: output}
	slog.SetDefault(slog.New(slog.NewTextHandler(&s.log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	scope := rondel.NewScope()
	s.own(scope)
	if err := catch(func() { evaluator{s, scope, newFrame(nil)}.eval(parse(line)) }); err != nil {
		s.println("failed", report(err))
	}
	for _, closer := range s.closers {
		closer.Close()
	}
	s.println("done")
}

func main() {
	input, output := bufio.NewReader(os.Stdin), bufio.NewWriter(os.Stdout)
	for {
		line, err := input.ReadString('\n')
		if err != nil {
			return
		}
		runCase(strings.TrimSpace(line), output)
		raise(output.Flush())
	}
}

package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

// A service is a child process that runs examples/ranking, on ports of loopback that it picks.
type service struct {
	process             *exec.Cmd
	client              http.Client
	rankURL, weightsURL string
	shapes              shapes
	current             atomic.Pointer[model] // The last version that it has acknowledged.
}

// start runs the service from the root of the runfiles, and gives it version 1 of the weights.
func start(connections int) (*service, error) {
	s := &service{
		process: exec.Command("examples/ranking/ranking", "-model=examples/ranking/ranker.rondel",
			"-address=127.0.0.1:0", "-admin-address=127.0.0.1:0", "-timeout=10s"),
		client: http.Client{
			Transport: &http.Transport{MaxIdleConnsPerHost: connections},
			Timeout:   time.Minute,
		},
	}
	s.process.Stderr = os.Stderr
	s.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	output, err := s.process.StdoutPipe()
	if err == nil {
		err = s.process.Start()
	}
	if err == nil {
		_, err = fmt.Fscan(output, &s.rankURL, &s.weightsURL)
	}
	if err == nil {
		_, err = s.send("GET", s.weightsURL, "", nil, http.StatusOK, &s.shapes)
	}
	if err != nil {
		return nil, fmt.Errorf("starting the service: %w", err)
	}
	s.current.Store(&model{})
	return s, s.swap()
}

// stop fails unless the service shuts down cleanly.
func (s *service) stop() error {
	s.client.CloseIdleConnections()
	if err := s.process.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return s.process.Wait()
}

// send returns the time from sending the request to the last byte of its answer.
func (s *service) send(method, url, contentType string, body []byte, status int, into any) (time.Duration, error) {
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("Content-Type", contentType)
	begin := time.Now()
	answer, err := s.client.Do(req)
	if err != nil {
		return 0, err
	}
	defer answer.Body.Close()
	text, err := io.ReadAll(answer.Body)
	latency := time.Since(begin)
	if err != nil {
		return 0, err
	}
	if answer.StatusCode != status {
		return 0, fmt.Errorf("got the status %d, not %d: %.200s", answer.StatusCode, status, text)
	}
	return latency, json.Unmarshal(text, into)
}

// rank sends a good request, and checks its answer.
func (s *service) rank(in request) (time.Duration, error) {
	body, oldest := encode(in), s.current.Load()
	var got response
	latency, err := s.send("POST", s.rankURL, "application/json", body, http.StatusOK, &got)
	if err != nil {
		return 0, err
	}
	return latency, oldest.check(in, got)
}

// swap replaces every weight. One goroutine at a time calls it.
func (s *service) swap() error {
	old := s.current.Load()
	next := newModel(old.version+1, s.shapes)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, values := range next.weights {
		part, _ := form.CreateFormField(name) // Writes to a buffer cannot fail.
		binary.Write(part, binary.LittleEndian, values)
	}
	form.Close()
	old.next.Store(next)
	url := fmt.Sprint(s.weightsURL, "?version=", next.version)
	_, err := s.send("PUT", url, form.FormDataContentType(), body.Bytes(), http.StatusOK, new(any))
	if err == nil {
		s.current.Store(next)
	}
	return err
}

// residentMB returns the service's resident memory.
func (s *service) residentMB() (float64, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.process.Process.Pid))
	var mapped, resident int
	if err == nil {
		_, err = fmt.Sscan(string(text), &mapped, &resident)
	}
	return float64(resident*os.Getpagesize()) / 1e6, err
}

func encode(in request) []byte {
	body, err := json.Marshal(in)
	if err != nil {
		panic(err)
	}
	return body
}

package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"rondel"
)

const (
	maxRequestBytes = 1 << 20
	maxFormOverhead = 1 << 16 // What a form holds beside the weights.
)

// An endpoint returns what to send as JSON.
type endpoint func(*http.Request) (any, error)

// A malformed is a request that cannot be read.
type malformed struct{ error }

func (m malformed) Unwrap() error { return m.error }

var errSwapping = errors.New("another swap of the weights is in progress")

// publicHandler serves POST /rank. A request's parameter "timeout" can shorten the deadline.
func publicHandler(r *ranker, maxTimeout time.Duration) http.Handler {
	rank := func(req *http.Request) (any, error) {
		timeout := maxTimeout
		if text := req.URL.Query().Get("timeout"); text != "" {
			asked, err := time.ParseDuration(text)
			if err != nil || asked <= 0 {
				return nil, malformed{fmt.Errorf("the timeout %.40q is no duration such as 50ms", text)}
			}
			timeout = min(timeout, asked)
		}
		ctx, cancel := context.WithTimeout(req.Context(), timeout)
		defer cancel()
		var in *request
		if err := decode(req.Body, &in); err != nil {
			return nil, malformed{fmt.Errorf("reading the request: %w", err)}
		}
		if in == nil {
			return nil, malformed{errors.New("the request is null")}
		}
		return r.rank(ctx, *in)
	}
	mux := http.NewServeMux()
	mux.Handle("POST /rank", http.MaxBytesHandler(endpoint(rank), maxRequestBytes))
	return mux
}

// adminHandler serves GET /weights, which gives their shapes, and PUT /weights?version=N.
func adminHandler(r *ranker) http.Handler {
	var swapping sync.Mutex // One upload at a time bounds the memory.
	swap := func(req *http.Request) (any, error) {
		version, err := strconv.ParseInt(req.URL.Query().Get("version"), 10, 64)
		if err != nil {
			return nil, malformed{errors.New("the parameter version must be an integer")}
		}
		if !swapping.TryLock() {
			return nil, errSwapping
		}
		defer swapping.Unlock()
		weights, err := readWeights(r, req)
		if err == nil {
			err = r.swap(version, weights)
		}
		return map[string]int64{"version": version}, err
	}
	limit := maxFormOverhead
	for name := range r.shapes {
		bytes, _ := r.weightBytes(name)
		limit += bytes
	}
	mux := http.NewServeMux()
	mux.Handle("GET /weights", endpoint(func(*http.Request) (any, error) { return r.shapes, nil }))
	mux.Handle("PUT /weights", http.MaxBytesHandler(endpoint(swap), int64(limit)))
	return mux
}

func decode(body io.Reader, into any) error {
	decoder := json.NewDecoder(body)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	switch _, err := decoder.Token(); err {
	case io.EOF:
		return nil
	case nil:
		return errors.New("there is more after the JSON value")
	default:
		return err
	}
}

// readWeights reads a form with a part of little-endian float32 for each weight to replace.
func readWeights(r *ranker, req *http.Request) (map[string][]float32, error) {
	form, err := req.MultipartReader()
	if err != nil {
		return nil, malformed{err}
	}
	weights := map[string][]float32{}
	for {
		part, err := form.NextPart()
		if err == io.EOF {
			return weights, nil
		} else if err != nil {
			return nil, malformed{err}
		}
		name := part.FormName()
		size, err := r.weightBytes(name)
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(io.LimitReader(part, int64(size)+1))
		if err != nil {
			return nil, malformed{err}
		}
		if len(data) != size {
			return nil, invalidf("the weight %q of shape %v takes %d bytes", name, r.shapes[name], size)
		}
		weights[name] = make([]float32, size/rondel.Float32.Size())
		if _, err := binary.Decode(data, binary.LittleEndian, weights[name]); err != nil {
			return nil, err
		}
	}
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	answer, err := e(req)
	if err != nil {
		status := statusOf(err)
		if status == http.StatusInternalServerError {
			slog.Error("a request failed", "path", req.URL.Path, "error", err)
			err = errors.New("an internal error")
		}
		w.WriteHeader(status)
		answer = map[string]string{"error": err.Error()}
	}
	json.NewEncoder(w).Encode(answer) // It fails only if the client has gone.
}

func statusOf(err error) int {
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.Canceled):
		return http.StatusRequestTimeout
	case errors.As(err, new(malformed)):
		return http.StatusBadRequest
	case errors.As(err, new(invalid)), errors.Is(err, rondel.ErrIndex), errors.Is(err, rondel.ErrValue):
		return http.StatusUnprocessableEntity
	case errors.Is(err, errSwapping):
		return http.StatusConflict
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	default:
		return http.StatusInternalServerError
	}
}

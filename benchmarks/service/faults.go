package main

import (
	"bytes"
	"fmt"
	"slices"
)

// A fault turns a good request into one that the service must refuse with a status.
type fault struct {
	name   string
	status int
	query  string
	spoil  func(request) []byte
}

var faults = []fault{
	{"a body cut short", 400, "", func(in request) []byte {
		body := encode(in)
		return body[:len(body)/2]
	}},
	{"an item out of range", 422, "", func(in request) []byte {
		in.History = append(in.History, 1<<40)
		return encode(in)
	}},
	{"a negative tag", 422, "", func(in request) []byte {
		in.Candidates[0].Tags = append(in.Candidates[0].Tags, -1)
		return encode(in)
	}},
	{"a missing feature", 422, "", func(in request) []byte {
		in.Candidates[0].Features = in.Candidates[0].Features[1:]
		return encode(in)
	}},
	{"too long a history", 422, "", func(in request) []byte {
		in.History = make([]int, 1025)
		return encode(in)
	}},
	{"too large a body", 413, "", func(in request) []byte {
		return slices.Concat(bytes.Repeat([]byte{' '}, 1<<20), []byte("{}"))
	}},
	{"a deadline that has passed", 504, "?timeout=1ns", encode},
}

// misuse sends a bad request, and checks that it is refused with a message.
func (s *service) misuse(f fault, in request) error {
	var got struct{ Error string }
	_, err := s.send("POST", s.rankURL+f.query, "application/json", f.spoil(in), f.status, &got)
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	if got.Error == "" {
		return fmt.Errorf("%s: the refusal has no message", f.name)
	}
	return nil
}

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// The scores of whole models are checked by //benchmarks/service:load_test.

const zeros = `"features": [0, 0, 0, 0, 0, 0, 0, 0]`

func load(t *testing.T) *ranker {
	r, err := loadRanker("examples/ranking/ranker.rondel")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.close() })
	return r
}

func rank(r *ranker, query, body string) *httptest.ResponseRecorder {
	answer := httptest.NewRecorder()
	req := httptest.NewRequest("POST", "/rank"+query, strings.NewReader(body))
	publicHandler(r, time.Minute).ServeHTTP(answer, req)
	return answer
}

func put(r *ranker, query string, weights map[string][]float32) *httptest.ResponseRecorder {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, values := range weights {
		part, _ := form.CreateFormField(name)
		binary.Write(part, binary.LittleEndian, values)
	}
	form.Close()
	req := httptest.NewRequest("PUT", "/weights"+query, &body)
	req.Header.Set("Content-Type", form.FormDataContentType())
	answer := httptest.NewRecorder()
	adminHandler(r).ServeHTTP(answer, req)
	return answer
}

func expect(t *testing.T, answer *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if answer.Code != status || !strings.Contains(answer.Body.String(), text) {
		t.Errorf("got %d %.300s, want %d with %q", answer.Code, answer.Body, status, text)
	}
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	r := load(t)
	one := `{` + zeros + `}`
	for _, c := range []struct {
		query, body string
		status      int
		text        string
	}{
		{"", ``, 400, "EOF"},
		{"", `{"history": [1.5]}`, 400, "history"},
		{"", `{"histroy": []}`, 400, "histroy"},
		{"", `null`, 400, "null"},
		{"", `{"history": [1, null]}`, 400, "null"},
		{"", `{"candidates": [{"features": [null, 0, 0, 0, 0, 0, 0, 0]}]}`, 400, "null"},
		{"", `{"history": null}`, 200, `"ranking":[]`},
		{"", `{} {}`, 400, "more after"},
		{"?timeout=soon", `{}`, 400, "soon"},
		{"?timeout=1ns", `{}`, 504, "deadline"},
		{"", `{}` + strings.Repeat(" ", maxRequestBytes), 413, "too large"},
		{"", `{"candidates": [` + one + `, {"features": [1]}]}`, 422, "candidate 1 has 1 features"},
		{"", `{"history": [20000], "candidates": [` + one + `]}`, 422, "20000"},
		{"", `{"candidates": [{"tags": [-1], ` + zeros + `}]}`, 422, "-1"},
		{"", `{"candidates": [` + strings.Repeat(one+",", 1024) + one + `]}`, 422, "1024"},
		{"", `{}`, 200, `{"version":0,"ranking":[]}`},
	} {
		expect(t, rank(r, c.query, c.body), c.status, c.text)
	}
}

func TestASwapTakesEffectWhollyOrNotAtAll(t *testing.T) {
	r := load(t)
	const body = `{"history": [3], "candidates": [{"tags": [4, 5], ` + zeros + `}]}`
	before := rank(r, "", body).Body.String()
	head, broken := make([]float32, 64), make([]float32, 64)
	broken[9] = float32(math.Inf(1))
	expect(t, put(r, "", map[string][]float32{"head": head}), 400, "version")
	expect(t, put(r, "?version=1", map[string][]float32{"head": head, "tail": head}), 422, "tail")
	expect(t, put(r, "?version=1", map[string][]float32{"head": head[1:]}), 422, "256 bytes")
	expect(t, put(r, "?version=1", map[string][]float32{"head": head, "hidden_bias": broken}), 422, "element 9")
	expect(t, rank(r, "", body), 200, before)

	expect(t, put(r, "?version=7", map[string][]float32{"head": head}), 200, `{"version":7}`)
	expect(t, rank(r, "", body), 200, `{"version":7,"ranking":[{"index":0,"score":0.5}]}`)
}

func TestShutdownFinishesARequestInProgress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	public, ended := publicHandler(load(t), time.Minute), make(chan error)
	go func() {
		ended <- serve(ctx, listener, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			closing := make(chan struct{})
			server := req.Context().Value(http.ServerContextKey).(*http.Server)
			server.RegisterOnShutdown(func() { close(closing) })
			stop()
			<-closing
			public.ServeHTTP(w, req)
		}))
	}()
	body := strings.NewReader(`{"candidates": [{` + zeros + `}]}`)
	answer, err := http.Post("http://"+listener.Addr().String()+"/rank", "application/json", body)
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	var got response
	if err := json.Unmarshal(text, &got); err != nil || len(got.Ranking) != 1 {
		t.Errorf("got %s", text)
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

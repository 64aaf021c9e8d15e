// Ranking is an HTTP service that ranks candidates with a saved Rondel program.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const shutdownGrace = 15 * time.Second

var (
	model        = flag.String("model", "ranker.rondel", "the file that model.py saves")
	address      = flag.String("address", "127.0.0.1:8080", "where to serve /rank")
	adminAddress = flag.String("admin-address", "127.0.0.1:8081", "where to serve /weights, which checks no credentials")
	timeout      = flag.Duration("timeout", time.Second, "the longest that ranking may take")
)

func main() {
	flag.Parse()
	if flag.NArg() > 0 || *timeout <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	r, err := loadRanker(*model)
	if err != nil {
		return err
	}
	defer r.close()
	public, err := net.Listen("tcp", *address)
	if err != nil {
		return err
	}
	admin, err := net.Listen("tcp", *adminAddress)
	if err != nil {
		return err
	}
	fmt.Printf("http://%s/rank\nhttp://%s/weights\n", public.Addr(), admin.Addr())

	ended := make(chan error)
	go func() { ended <- serve(ctx, public, publicHandler(r, *timeout)) }()
	go func() { ended <- serve(ctx, admin, adminHandler(r)) }()
	err = <-ended
	stop()
	return errors.Join(err, <-ended)
}

// serve runs until ctx is done, and then lets the requests in progress finish.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 2 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      12*time.Second + *timeout,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    16 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	return server.Shutdown(grace)
}

package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"io"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/internal/loopback"
)

func TestEveryInstanceHearsEveryOne(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	instances, ctx := errgroup.WithContext(ctx)
	output, out := io.Pipe()
	context.AfterFunc(ctx, func() { _ = out.Close() })
	peers, secret, dir := []string{loopback.Reserve(t), loopback.Reserve(t), loopback.Reserve(t)}, rand.Text(), t.TempDir()
	for id := 1; id <= 3; id++ {
		instances.Go(func() error { return instance{id, peers, secret, dir}.run(ctx, out) })
	}
	heard := make(map[string]bool)
	for lines := bufio.NewScanner(output); len(heard) < 9 && lines.Scan(); {
		heard[lines.Text()] = true
	}
	stop()
	if err := instances.Wait(); err != nil || len(heard) != 9 {
		t.Errorf("heard %v; error %v", heard, err)
	}
}

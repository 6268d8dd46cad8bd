// Package baseline gives the benchmark's load to systems that do not speak
// Kafka's protocol, to put the brokers' figures in proportion.
package baseline

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

// A Kind names a baseline.
type Kind string

// The baselines.
const (
	JetStream Kind = "JetStream" // NATS JetStream with file storage, and a stream for each partition.
	Floor     Kind = "Floor"     // A bare copy from each TCP connection to a file of its own.
)

// A Server is a baseline and where it keeps its files.
type Server struct {
	Kind   Kind
	Dir    string
	Synced bool // It syncs before each acknowledgement.
}

// Serve listens on loopback, tells ready the address, and serves until ctx is done.
func (s Server) Serve(ctx context.Context, ready func(addr string)) error {
	switch s.Kind {
	case JetStream:
		return s.serveJetStream(ctx, ready)
	case Floor:
		return s.serveFloor(ctx, ready)
	default:
		return fmt.Errorf("unknown baseline %q", s.Kind)
	}
}

// A Client is a set of producers that are connected to a server.
type Client struct {
	producers  []producer
	partitions int
	shape      load.Shape
	stored     func(context.Context) (load.Tally, error)
	written    load.Tally
}

type producer interface {
	load.Producer
	// close may be called once no more records will be produced.
	close()
}

// A flight is a record that awaits its acknowledgement.
type flight struct {
	record *kgo.Record
	done   func(*kgo.Record, error)
}

// Connect readies the server, which listens at addr, for records of the shape.
func (s Server) Connect(ctx context.Context, addr string, partitions int, shape load.Shape) (*Client, error) {
	c := &Client{partitions: partitions, shape: shape}
	connect := s.connectFloor
	if s.Kind == JetStream {
		connect = connectJetStream
	}
	if err := connect(ctx, c, addr); err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to %s: %w", s.Kind, err)
	}
	return c, nil
}

// Run produces up to the limit and waits for the last acknowledgement.
func (c *Client) Run(ctx context.Context, limit load.Limit) (load.Produced, error) {
	topic := load.Topic{Name: "the baseline", Partitions: c.partitions}
	produced, err := load.Drive(ctx, c.producers, topic, c.shape, time.Now(), limit)
	c.written.Merge(produced.Tally)
	return produced, err
}

// Verify reads back what the server holds, and fails unless that is what was produced.
func (c *Client) Verify(ctx context.Context) error {
	stored, err := c.stored(ctx)
	if err != nil {
		return err
	}
	return stored.Verify(c.written)
}

// Close disconnects the producers.
func (c *Client) Close() {
	for _, p := range c.producers {
		p.close()
	}
}

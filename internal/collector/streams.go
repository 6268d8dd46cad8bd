package collector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/netutil"
	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/internal/feed"
	"github.com/troupe-broker/troupe/internal/sleep"
)

// maxConnections is how many senders one TCP source serves at once. More wait.
const maxConnections = 1024

// streams delivers the sources that cannot be read twice. While the cluster is
// away the producer's buffer fills, and the reading stops.
type streams struct {
	*Collector
	client *kgo.Client
	// sending outlasts the sources, so that what they have read is delivered.
	sending context.Context
	stop    context.CancelCauseFunc
	unsent  atomic.Int64
}

func (c *Collector) collectStreams(ctx context.Context) error {
	client, err := c.cluster.newProducer()
	if err != nil {
		return err
	}
	defer client.Close()
	s := &streams{Collector: c, client: client}
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	sources, reading := errgroup.WithContext(ctx)
	sending, cancel := withGrace(ctx)
	defer cancel()
	s.sending = sending

	for _, listener := range c.listeners {
		sources.Go(func() error { return s.serve(reading, listener) })
	}
	for _, source := range c.config.Sources {
		if source.Exec != "" {
			sources.Go(func() error { return s.runCommand(reading, source.Exec) })
		} else if source.Stdin {
			sources.Go(func() error {
				return unlessStopped(reading, s.read(feed.Interruptible(reading, c.around.Stdin), "stdin"))
			})
		}
	}
	context.AfterFunc(reading, func() { // One that fails must not wait for ever on those that are blocked.
		if cause := context.Cause(reading); !errors.Is(cause, context.Canceled) {
			s.stop(cause)
		}
	})
	err = sources.Wait()
	_ = client.Flush(sending) // What counts is unsent.
	if unsent := s.unsent.Load(); unsent > 0 {
		err = errors.Join(err, fmt.Errorf("the cluster did not confirm %d of the lines that were read", unsent))
		if refusal, ok := errors.AsType[lastingError](context.Cause(ctx)); ok {
			err = errors.Join(refusal, err)
		}
	}
	return err
}

// read delivers a stream up to its end, which also ends its last line.
func (s *streams) read(stream io.Reader, source string) error {
	var (
		mu      sync.Mutex // Between the reading and the timer.
		records feed.Records
	)
	p, promise := s.rules.newPipeline(s.around.Logger, source, source, checkpoint{}), s.confirm
	send := func(lines []feed.Line, release bool) {
		mu.Lock()
		defer mu.Unlock()
		if p.feed(lines); release {
			p.release()
		}
		b := p.take()
		s.unsent.Add(int64(len(b.events)))
		b.each(&records, func(r *kgo.Record) { s.client.Produce(s.sending, r, promise) })
	}
	quiet := time.AfterFunc(joinWait, func() { send(nil, true) })
	for reader := feed.NewLines(stream, 0, p.limit); ; quiet.Reset(joinWait) {
		lines, err := reader.Read()
		quiet.Stop()
		if send(lines, false); err != nil {
			if send(reader.Rest(), true); errors.Is(err, io.EOF) {
				return nil
			}
			return fmt.Errorf("%s: %w", source, err)
		}
	}
}

func (s *streams) confirm(r *kgo.Record, err error) {
	if err != nil {
		s.stop(lastingError{fmt.Errorf("topic %q: %w", r.Topic, err)})
		return
	}
	s.unsent.Add(-1)
	s.delivered.Add(1)
}

func (s *streams) runCommand(ctx context.Context, line string) error {
	cmd := shellCommand(ctx, line)
	reader, writer := io.Pipe()
	cmd.Stdout, cmd.Stderr = writer, s.around.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	// A command that ignores the request to end is abandoned.
	defer context.AfterFunc(s.sending, func() { _ = writer.Close() })()
	go func() { writer.CloseWithError(cmd.Wait()) }()
	return unlessStopped(ctx, s.read(reader, line))
}

// listen opens a port on loopback, unless the address names a host.
func listen(ctx context.Context, address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, err
	}
	return netutil.LimitListener(listener, maxConnections), nil
}

func (s *streams) serve(ctx context.Context, listener net.Listener) error {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })() // Nothing is lost with a listener.
	var senders sync.WaitGroup
	defer senders.Wait()
	for ctx.Err() == nil {
		if conn, err := listener.Accept(); err == nil {
			senders.Go(func() { s.receive(ctx, conn) })
		} else if sleep.For(ctx, 100*time.Millisecond) == nil { // Most likely there are no descriptors left, which passes.
			s.around.Logger.Warn("cannot accept a connection", "error", err)
		}
	}
	return nil
}

func (s *streams) receive(ctx context.Context, conn net.Conn) {
	const drain = 250 * time.Millisecond // For what has arrived when the collector stops.
	defer func() { _ = conn.Close() }()  // Nothing was written to it.
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now().Add(drain)) })()
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
	if err := unlessStopped(ctx, s.read(conn, host)); err != nil {
		s.around.Logger.Warn("a sender's connection broke", "error", err)
	}
}

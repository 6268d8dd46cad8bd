package baseline

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

// The floor has no framing, checksums, partitions or index. Its server answers
// each read with how many bytes it has stored from that connection so far.

const floorBufferBytes = 1 << 20

func (s Server) serveFloor(ctx context.Context, ready func(addr string)) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	copying, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = listener.Close() }) // Accept reports it.
	ready(listener.Addr().String())
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return copying.Wait()
		} else if err != nil {
			return err
		}
		copying.Go(func() error { return errors.Join(s.copyToFile(conn), conn.Close()) })
	}
}

func (s Server) copyToFile(conn net.Conn) (err error) {
	file, err := os.CreateTemp(s.Dir, "")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	buffer := make([]byte, floorBufferBytes)
	for stored := uint64(0); ; {
		n, err := conn.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if _, err = file.Write(buffer[:n]); err == nil && s.Synced {
			err = file.Sync()
		}
		if err != nil {
			return err
		}
		stored += uint64(n)
		if err := binary.Write(conn, binary.BigEndian, stored); err != nil {
			return err
		}
	}
}

func (s Server) connectFloor(ctx context.Context, c *Client, addr string) error {
	for range c.shape.Producers {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		p := &pipe{conn: conn, queued: make(chan flight, c.shape.InFlight), sent: make(chan flight, c.shape.InFlight)}
		go p.send()
		go p.acknowledge()
		c.producers = append(c.producers, p)
	}
	c.stored = func(context.Context) (tally load.Tally, err error) {
		files, err := os.ReadDir(s.Dir)
		for _, file := range files {
			err = errors.Join(err, tallyFile(filepath.Join(s.Dir, file.Name()), c.shape.RecordBytes, &tally))
		}
		return tally, err
	}
	return nil
}

func tallyFile(path string, recordBytes int, tally *load.Tally) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	for in, value := bufio.NewReaderSize(file, floorBufferBytes), make([]byte, recordBytes); ; tally.Add(value) {
		if _, err := io.ReadFull(in, value); errors.Is(err, io.EOF) {
			return file.Close()
		} else if err != nil {
			return errors.Join(err, file.Close())
		}
	}
}

// A pipe writes values to a connection, as many at once as are waiting.
type pipe struct {
	conn         net.Conn
	queued, sent chan flight
}

func (p *pipe) Produce(_ context.Context, record *kgo.Record, done func(*kgo.Record, error)) {
	p.queued <- flight{record, done}
}

// send ignores errors, as acknowledge meets them too.
func (p *pipe) send() {
	defer close(p.sent)
	out := bufio.NewWriterSize(p.conn, floorBufferBytes/4)
	for next := range p.queued {
		_, _ = out.Write(next.record.Value)
		p.sent <- next
		if len(p.queued) == 0 {
			_ = out.Flush()
		}
	}
}

func (p *pipe) acknowledge() {
	var sent, stored uint64
	var err error
	for next := range p.sent {
		for sent += uint64(len(next.record.Value)); stored < sent && err == nil; {
			err = binary.Read(p.conn, binary.BigEndian, &stored)
		}
		next.done(next.record, err)
	}
}

func (p *pipe) close() {
	close(p.queued)
	_ = p.conn.Close() // Nothing is in flight, or the run has failed already.
}

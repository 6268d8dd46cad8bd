package frontend

import (
	"errors"
	"fmt"
	"time"

	"github.com/troupe-broker/troupe/internal/buffers"
)

// chunkBytes of a streamed reply are read and written at a time: few enough to
// stay in the processor's cache from the checksum to the socket.
const chunkBytes = 256 << 10

// stream sends a reply whose larger parts have been measured but not read. So it
// takes little memory, and the client receives the start while the rest is read.
// Each read's records follow the piece of the frame with the same index.
//
// The reply's length has gone out before a batch is checked, so a failure can only
// close the connection. The client then asks again, and is told the error.
func (f *fetchCall) stream(pieces [][]byte, reads []*partitionRead) error {
	chunk := f.node.Buffers.Get(2 * chunkBytes)
	defer chunk.Release()
	for i, r := range reads {
		_, _ = chunk.Write(pieces[i])
		if err := f.streamRecords(chunk, r); err != nil {
			return err
		}
	}
	return f.write(chunk.B, pieces[len(reads)])
}

func (f *fetchCall) streamRecords(chunk *buffers.Buffer, r *partitionRead) error {
	if len(r.spans) == 0 {
		_, _ = chunk.Write(r.records.B)
		return f.writeIfFull(chunk)
	}
	for _, span := range r.spans {
		for span.Bytes > 0 {
			before := len(chunk.B)
			if err := span.Read(chunk, chunkBytes); err != nil {
				return fmt.Errorf("read %s/%d: %w", r.replica.Topic, r.partition, readFailure(r.replica, err))
			}
			f.trace(r, chunk.B[before:])
			if err := f.writeIfFull(chunk); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *fetchCall) writeIfFull(chunk *buffers.Buffer) error {
	full := chunk.B
	if len(full) < chunkBytes {
		return nil
	} else if time.Since(f.received) > 2*f.node.Settings.IdleTimeout { // It may have waited for half of that.
		return errors.New("a reply is taken too slowly to keep its volumes from being deleted")
	}
	chunk.B = full[:0]
	return f.write(full)
}

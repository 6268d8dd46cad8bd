package feed

import (
	"context"
	"io"
)

type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
}

// Interruptible gives up a read when ctx ends, as standard input cannot. The
// buffer of such a read may still be written to.
func Interruptible(ctx context.Context, source io.Reader) io.Reader {
	return interruptibleReader{ctx, source}
}

func (r interruptibleReader) Read(buffer []byte) (int, error) {
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = r.source.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}

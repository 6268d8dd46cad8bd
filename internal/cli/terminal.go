package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// visible escapes whatever in text could move the cursor or command a terminal.
func visible(text string) string { return string(appendVisible(nil, []byte(text), "")) }

// appendVisible is visible, except for the control characters to keep.
func appendVisible(dst, text []byte, keep string) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == utf8.RuneError && size == 1, r < utf8.RuneSelf && unicode.IsControl(r) && !bytes.ContainsRune([]byte(keep), r):
			dst = fmt.Appendf(dst, `\x%02x`, text[0])
		case r >= utf8.RuneSelf && unicode.In(r, unicode.Cc, unicode.Bidi_Control):
			dst = fmt.Appendf(dst, `\u%04x`, r)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst
}

// progress returns a bar that counts bytes. It shows only on a terminal.
func (s *session) progress(label string, total int64) *progressbar.ProgressBar {
	stderr := s.cmd.ErrOrStderr()
	return progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(stderr), progressbar.OptionSetVisibility(isTerminal(stderr)),
		progressbar.OptionSetDescription(label), progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
		progressbar.OptionUseIECUnits(true), progressbar.OptionSetWidth(20),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
}

// interruptibleReader gives up a read when its context ends, as standard input
// cannot. The buffer of such a read may still be written to.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
}

func interruptible(ctx context.Context, source io.Reader) io.Reader {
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

func withoutBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\uFEFF")) }

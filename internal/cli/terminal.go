package cli

import (
	"bytes"
	"fmt"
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

package feed_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/troupe-broker/troupe/internal/feed"
)

func readAll(source io.Reader, offset int64, limit int) (all []feed.Line) {
	lines := feed.NewLines(source, offset, limit)
	for {
		some, err := lines.Read()
		if all = append(all, some...); err != nil {
			return append(all, lines.Rest()...)
		}
	}
}

func TestLines(t *testing.T) {
	for input, want := range map[string]string{
		"a\nb\n":               "a|b|",
		"a\r\n\r\nb":           "a||b|",
		"\uFEFFa\n\uFEFF\n":    "a|\uFEFF|",
		"a\rb\n\xff\xfe\n":     "a\rb|\xff\xfe|",
		"1234\r\n12345\r\n":    "1234|1234+5|",
		"123456789\nnext\n":    "1234+5678+9|next|",
		"12男女\n":               "12+男+女|",
		"\x80\x80\x80\x80\x80": "\x80\x80\x80\x80+\x80|",
	} {
		got := ""
		for _, line := range readAll(strings.NewReader(input), 0, 4) {
			got += string(line.Text) + map[bool]string{true: "+", false: "|"}[line.Continues]
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", input, got, want)
		}
	}
}

// The lines must not depend on how the bytes arrive, nor on where reading resumes.
func FuzzLines(f *testing.F) {
	f.Add([]byte("\uFEFFone\r\ntwo 男女 three\n\r\r\n\nend\r"), uint8(4))
	f.Add(bytes.Repeat([]byte("a longer line\n"), 1000), uint8(200))
	f.Fuzz(func(t *testing.T, input []byte, extra uint8) {
		limit := 4 + int(extra)
		whole := readAll(bytes.NewReader(input), 0, limit)
		if diff := cmp.Diff(whole, readAll(iotest.OneByteReader(bytes.NewReader(input)), 0, limit)); diff != "" {
			t.Fatal(diff)
		}
		for _, line := range whole {
			if len(line.Text) > limit || bytes.Contains(line.Text, []byte("\n")) {
				t.Fatalf("%q is not a line of at most %d bytes", line.Text, limit)
			}
		}
		if half := len(whole) / 2; half > 0 {
			at := whole[half-1].End
			if diff := cmp.Diff(whole[half:], readAll(bytes.NewReader(input[at:]), at, limit)); diff != "" {
				t.Fatal(diff)
			}
		}
	})
}

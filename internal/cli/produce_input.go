package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/feed"
)

const standardInput = "-"

func totalSize(files []string) (size int64, err error) {
	for _, name := range files {
		if name != standardInput {
			info, err := os.Stat(name)
			if err != nil {
				return 0, err
			}
			size += info.Size()
		}
	}
	return size, nil
}

func (p *producer) readAll(ctx context.Context, s *session, files []string, size int64) error {
	progress := io.Discard
	if size > 0 {
		bar := s.progress("Writing", size)
		defer func() { _ = bar.Finish() }() // It is only a picture.
		progress = writerFunc(func(read []byte) { _ = bar.Add(len(read)) })
	}
	if len(files) == 0 {
		files = []string{standardInput}
	}
	for _, name := range files {
		source, label := s.cmd.InOrStdin(), "standard input"
		if name != standardInput {
			file, err := os.Open(name)
			if err != nil {
				return err
			}
			source, label = file, name
		} else if isTerminal(source) {
			s.note("Type one record per line. Ctrl-D ends.")
		}
		err := p.read(io.TeeReader(feed.Interruptible(ctx, source), progress))
		if file, ok := source.(*os.File); ok && name != standardInput {
			_ = file.Close() // It was only read.
		}
		if err != nil {
			return fmt.Errorf("%s: %w", label, err)
		}
	}
	return nil
}

// writerFunc is a writer that cannot fail.
type writerFunc func([]byte)

func (w writerFunc) Write(data []byte) (int, error) {
	w(data)
	return len(data), nil
}

func (p *producer) read(source io.Reader) error {
	switch {
	case p.whole:
		return p.readWhole(source)
	case p.format != "":
		return p.readFormatted(source)
	}
	return p.readLines(source)
}

func (p *producer) tooLarge() error {
	return fmt.Errorf("larger than the topic's max.message.bytes, %d", p.limit)
}

func (p *producer) readWhole(source io.Reader) error {
	value, err := io.ReadAll(io.LimitReader(source, int64(p.limit)+1))
	if err != nil {
		return err
	} else if len(value) > p.limit {
		return p.tooLarge()
	}
	p.write(&kgo.Record{Value: value})
	return nil
}

func (p *producer) readFormatted(source io.Reader) error {
	reader, err := kgo.NewRecordReader(source, p.format)
	if err != nil {
		return usageErrorf("--format: %w", err)
	}
	for number := 1; ; number++ {
		record, err := reader.ReadRecord()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("record %d: %w", number, err)
		}
		p.write(record)
	}
}

func (p *producer) readLines(source io.Reader) error {
	limit, number := p.limit, 0
	if p.json {
		limit *= len(`\u0000`) // The longest way to write a byte.
	}
	writeAll := func(lines []feed.Line) error {
		now := time.Now()
		for _, line := range lines {
			number++
			if err := p.writeLine(line, now); err != nil {
				return fmt.Errorf("line %d: %w", number, err)
			}
		}
		return nil
	}
	for reader := feed.NewLines(source, 0, limit); ; {
		lines, readErr := reader.Read()
		if err := writeAll(lines); err == nil && errors.Is(readErr, io.EOF) {
			return writeAll(reader.Rest())
		} else if err := cmp.Or(err, readErr); err != nil {
			return err
		}
	}
}

func (p *producer) writeLine(line feed.Line, now time.Time) error {
	record := p.records.New()
	record.Value, record.Timestamp = line.Text, now
	switch {
	case line.Continues:
		return p.tooLarge()
	case (p.json || p.keySeparator != "") && len(bytes.TrimSpace(line.Text)) == 0:
		return nil
	case p.json:
		if err := parseJSONRecord(line.Text, record); err != nil {
			return err
		}
	case p.keySeparator != "":
		var found bool
		if record.Key, record.Value, found = bytes.Cut(line.Text, []byte(p.keySeparator)); !found {
			return fmt.Errorf("no key separator %q", p.keySeparator)
		}
	}
	p.write(record)
	return nil
}

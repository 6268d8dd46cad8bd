package cli

import (
	"cmp"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordWriter prints records. The first error sticks, and flush returns it.
type recordWriter struct {
	out       io.Writer
	terminal  bool
	json, raw bool
	formatter *kgo.RecordFormatter // Nil for a value on each line.
	buffer    []byte
	err       error
}

func newRecordWriter(out io.Writer, f *consumeFlags) (*recordWriter, error) {
	w := &recordWriter{out: out, terminal: isTerminal(out), json: f.json, raw: f.raw}
	if f.format != "" {
		var err error
		if w.formatter, err = kgo.NewRecordFormatter(f.format); err != nil {
			return nil, usageErrorf("--format: %w", err)
		}
	}
	return w, nil
}

func (w *recordWriter) write(r *kgo.Record) {
	switch {
	case !w.raw && isCoordinatorTopic(r.Topic):
		w.writeDecoded(r)
	case w.json:
		w.writeJSON(newJSONRecord(r))
	case w.formatter != nil:
		w.buffer = w.formatter.AppendRecord(w.buffer, r)
	default:
		w.buffer = append(append(w.buffer, r.Value...), '\n')
	}
	if len(w.buffer) >= 256<<10 {
		_ = w.flush() // It sticks.
	}
}

func (w *recordWriter) writeJSON(value any) {
	var err error
	w.buffer, err = appendJSON(w.buffer, value)
	w.err = cmp.Or(w.err, err)
}

// writeDecoded prints a coordinator's record with its key and value as JSON.
func (w *recordWriter) writeDecoded(r *kgo.Record) {
	decoded := *r
	decoded.Key, decoded.Value = decodeCoordinatorRecord(r)
	switch {
	case w.json:
		w.writeJSON(decodedRecord{newJSONRecord(r), decoded.Key, decoded.Value})
	case w.formatter != nil:
		w.buffer = w.formatter.AppendRecord(w.buffer, &decoded)
	default:
		w.buffer = append(append(append(append(w.buffer, decoded.Key...), ' '), decoded.Value...), '\n')
	}
}

func (w *recordWriter) flush() error {
	text := w.buffer
	if w.buffer = w.buffer[:0]; w.terminal {
		text = appendVisible(nil, text, "\n\t")
	}
	if w.err == nil && len(text) > 0 {
		_, w.err = w.out.Write(text)
	}
	return w.err
}

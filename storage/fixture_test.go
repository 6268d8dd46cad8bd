package storage

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/batch"
	"github.com/troupe-broker/troupe/internal/buffers"
)

// rig is a store with small volumes, and a writer for each log that is used.
type rig struct {
	*Store
	t       *testing.T
	options Options
	caching bool
	pool    buffers.Pool
	writers map[int32]*Writer
}

func newRig(t *testing.T, volumeBytes int64) *rig {
	t.Helper()
	return openRig(t, Options{Dir: t.TempDir(), NodeID: 1, Logger: slog.New(slog.DiscardHandler), volumeBytes: volumeBytes, sealDelay: time.Nanosecond})
}

func openRig(t *testing.T, options Options) *rig {
	t.Helper()
	store, err := Open(options)
	check(t, err)
	r := &rig{Store: store, t: t, options: options, writers: make(map[int32]*Writer)}
	t.Cleanup(r.close)
	return r
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) close() {
	if r.Store != nil {
		for _, w := range r.writers {
			_ = w.Flush() // Tests that care have checked.
		}
		check(r.t, r.Close())
		r.Store = nil
	}
}

func (r *rig) reopen() *rig {
	r.t.Helper()
	r.close()
	return openRig(r.t, r.options)
}

func (r *rig) log(partition int32) *Log { return r.Log(LogID{Partition: partition}) }

func (r *rig) writer(partition int32) *Writer {
	if r.writers[partition] == nil {
		r.writers[partition] = r.log(partition).OpenWriter(WriterOptions{
			Caching: r.caching, SegmentBytes: math.MaxInt32, SegmentMillis: math.MaxInt64, Notify: func() {},
		})
	}
	return r.writers[partition]
}

// recordAt is a batch of one record, whose value and timestamp show where it belongs.
func recordAt(offset int64, size int, tag byte) batch.Batch {
	builder := batch.NewBuilder(offset, nil)
	builder.Add(nil, bytes.Repeat([]byte{tag | 0x80}, size))
	b := builder.Batch()
	b.Stamp(offset, 0)
	return b
}

// fill appends batches, each in a synced commit of its own.
func (r *rig) fill(partition int32, count, size int) (written []batch.Batch) {
	r.t.Helper()
	for range count {
		w := r.writer(partition)
		b := recordAt(w.Progress().Written, size, 0)
		w.Append(b, false)
		check(r.t, w.Flush())
		written = append(written, b)
	}
	return written
}

// read returns what can be read of a log, and the ranges that cannot.
func (r *rig) read(partition int32) (batches []batch.Batch, damage [][2]int64) {
	r.t.Helper()
	next, end := r.log(partition).Bounds()
	for next < end {
		out := r.pool.Get(0)
		after, err := r.log(partition).Read(out, next, end, 64<<10, true)
		if bad, ok := errors.AsType[*DamageError](err); ok {
			next, damage = bad.To, append(damage, [2]int64{bad.From, bad.To})
			continue
		} else if err != nil || after == next {
			r.t.Fatalf("reading partition %d at %d of %d: %v", partition, next, end, err)
		}
		for b := range batch.All(out.B) {
			batches = append(batches, b)
		}
		next = after
	}
	return batches, damage
}

func (r *rig) expect(partition int32, want []batch.Batch) {
	r.t.Helper()
	got, damage := r.read(partition)
	if len(damage) > 0 {
		r.t.Fatalf("partition %d is damaged at %v", partition, damage)
	}
	expectBatches(r.t, got, want)
}

func expectBatches(t *testing.T, got, want []batch.Batch) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("read %d batches, want %d", len(got), len(want))
	}
	for i := range got {
		if !bytes.Equal(got[i], want[i]) {
			t.Fatalf("batch %d is %v, want %v", i, got[i], want[i])
		}
	}
}

// crashCopy is the directory as a killed process would leave it.
func (r *rig) crashCopy() Options {
	r.t.Helper()
	copied := r.options
	copied.Dir = r.t.TempDir()
	r.catalog.mu.Lock()
	defer r.catalog.mu.Unlock()
	rows, err := r.catalog.table.rows(func(_, value []byte) []byte { return value })
	check(r.t, errors.Join(err, writeTable(filepath.Join(copied.Dir, "catalog"), rows, r.logger)))
	check(r.t, (&directory{path: copied.Dir}).saveIdentity(r.Identity()))
	check(r.t, fs.WalkDir(os.DirFS(r.path), "volumes", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Mkdir(filepath.Join(copied.Dir, path), privateDir)
		} else if err == nil {
			err = copySparse(filepath.Join(r.path, path), filepath.Join(copied.Dir, path))
		}
		if errors.Is(err, fs.ErrNotExist) { // Sealing and housekeeping go on.
			return nil
		}
		return err
	}))
	return copied
}

// copySparse stops at the unwritten rest of one of Badger's long files.
func copySparse(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	var data []byte
	for chunk := make([]byte, 64<<10); ; {
		n, _ := io.ReadFull(source, chunk)
		if data = append(data, chunk[:n]...); bytes.Count(chunk[:n], []byte{0}) == n {
			break
		}
	}
	info, err := source.Stat()
	if err := errors.Join(err, source.Close()); err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, privateFile), os.Truncate(to, info.Size()))
}

// find returns the file with a given ending that holds some bytes, and where.
func find(t *testing.T, dir, ending string, needle []byte) (path string, at int64) {
	t.Helper()
	check(t, filepath.WalkDir(filepath.Join(dir, "volumes"), func(candidate string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(candidate) != ending {
			return err
		}
		f, err := os.Open(candidate)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(io.LimitReader(f, 8<<20))
		if i := bytes.Index(data, needle); i >= 0 {
			path, at = candidate, int64(i)
		}
		return errors.Join(err, f.Close())
	}))
	if path == "" {
		t.Fatalf("no %s file holds the bytes", ending)
	}
	return path, at
}

func overwrite(t *testing.T, path string, at int64, data []byte) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	_, err = f.WriteAt(data, at)
	check(t, errors.Join(err, f.Close()))
}

// spoil changes one byte of a stored batch.
func spoil(t *testing.T, dir string, b batch.Batch) (path string) {
	t.Helper()
	path, at := find(t, dir, ".vlog", b)
	overwrite(t, path, at+int64(len(b))-2, []byte{1})
	return path
}

func (r *rig) seal() {
	r.t.Helper()
	check(r.t, r.Rewrite(&r.pool, func(w *Rewriter) error {
		w.SealActive()
		return nil
	}))
}

func (r *rig) reclaim() {
	r.t.Helper()
	check(r.t, r.Rewrite(&r.pool, func(w *Rewriter) error { return w.Reclaim(r.t.Context()) }))
	check(r.t, r.tidy())
}

func (r *rig) sealedBytes() (total int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, v := range r.volumes {
		if v.segments.Load() > 0 {
			total += v.row.Bytes
		}
	}
	return total
}

package collector

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/internal/feed"
	"github.com/troupe-broker/troupe/internal/sleep"
)

const (
	// The pause between rounds grows with the files, so that looking at them stays cheap.
	pollInterval, pollPerFile = 100 * time.Millisecond, 200 * time.Microsecond
	// A file that has left the globs is followed until it has been quiet this long.
	linger = time.Minute
	// Its position is then kept this long, in case it comes back.
	remembrance = 7 * 24 * time.Hour
)

// tailer follows files. It works in rounds: find the files, note their sizes
// from the newest to the oldest, and read each up to that size, oldest first.
// So no line of a rotated file can come after one that was written later to its
// successor.
type tailer struct {
	patterns   []string
	once       bool
	rules      *rules
	logger     *slog.Logger
	deliveries chan<- delivery

	tracks     []*track // In order of number.
	byPath     index[string]
	byInode    index[uint64] // Of the open tracks, by listedInode.
	lastNumber int64
	changes    positions
	// truncated asks for another round at once, since a file has a new beginning.
	truncated bool
	// unreadable keeps each complaint to one.
	unreadable map[string]bool
}

// track is one file's position, and its reading if it is open.
type track struct {
	number int64
	position
	stem string   // Of the path.
	file *logFile // If nil, so are lines and pipeline.

	lines    *feed.Lines
	pipeline *pipeline
	// inGlob is whether a glob still matches it.
	inGlob bool
	// changed is set until the file is read to its size, and active is when that was.
	changed bool
	active  time.Time
}

// index finds tracks by something that few of them share.
type index[K comparable] map[K][]*track

func (x index[K]) add(key K, k *track) { x[key] = append(x[key], k) }

func (x index[K]) remove(key K, k *track) {
	if x[key] = slices.DeleteFunc(x[key], func(other *track) bool { return other == k }); len(x[key]) == 0 {
		delete(x, key)
	}
}

func newTailer(c *Collector, committed positions, deliveries chan<- delivery) *tailer {
	t := &tailer{
		patterns: c.patterns, once: c.config.Once, rules: c.rules, logger: c.around.Logger,
		deliveries: deliveries, changes: make(positions), unreadable: make(map[string]bool),
		byPath: make(index[string]), byInode: make(index[uint64]),
	}
	for _, number := range slices.Sorted(maps.Keys(committed)) {
		t.add(&track{number: number, position: committed[number]})
		t.lastNumber = number
	}
	return t
}

func (t *tailer) run(ctx context.Context) error {
	defer func() {
		for _, k := range t.tracks {
			t.detach(k)
		}
	}()
	t.warnOfEmptyGlobs()
	paths := t.reopen()
	for {
		t.truncated = false
		t.discover(paths)
		paths = nil
		if err := t.round(ctx); err != nil {
			return err
		} else if t.truncated {
			continue
		} else if t.once {
			t.warnOfUnendedLines()
			return nil
		} else if err := sleep.For(ctx, max(pollInterval, time.Duration(len(t.byInode))*pollPerFile)); err != nil {
			return err
		}
	}
}

func (t *tailer) warnOfUnendedLines() {
	for _, k := range t.tracks {
		if k.file != nil && k.lines.Offset() > k.Offset {
			t.logger.Warn("a file's last line is not delivered until it has a line end", "path", k.Path, "bytes", k.lines.Offset()-k.Offset)
		}
	}
}

func (t *tailer) round(ctx context.Context) error {
	for _, k := range slices.Backward(t.tracks) {
		if k.file == nil {
			continue
		} else if info, err := k.file.file.Stat(); err != nil {
			return err
		} else if info.Size() != k.file.info.Size() || !info.ModTime().Equal(k.file.info.ModTime()) {
			k.file.info, k.changed = info, true
		}
	}
	for _, k := range slices.Clone(t.tracks) {
		if k.file != nil {
			if err := t.follow(ctx, k); err != nil {
				return fmt.Errorf("%s: %w", k.Path, err)
			}
		} else if k.Retired != 0 && time.Since(time.Unix(k.Retired, 0)) > remembrance {
			t.forget(k)
		}
	}
	return t.send(ctx, batch{})
}

func (t *tailer) follow(ctx context.Context, k *track) error {
	for k.changed {
		lines, err := k.lines.Read()
		k.pipeline.feed(lines)
		switch {
		case errors.Is(err, errRewritten):
			if t.truncated = true; t.findCopy(k, make(listings)) {
				continue
			}
			t.logger.Info("a file was truncated, and is read from its start", "path", k.Path)
			return t.conclude(ctx, k)
		case errors.Is(err, io.EOF):
			k.changed = false
		case err != nil:
			return err
		}
		if err := t.advance(ctx, k, k.pipeline.take()); err != nil {
			return err
		}
		if k.active = time.Now(); !k.changed {
			k.shrink()
		}
	}
	switch quiet := time.Since(k.active); {
	case !k.inGlob && quiet > linger:
		return t.conclude(ctx, k)
	case k.Offset == k.lines.Offset():
	case t.hasSuccessor(k): // The writer has moved on, and will not end the last line.
		return t.advance(ctx, k, k.finish())
	case quiet > joinWait || t.once:
		k.pipeline.release()
		return t.advance(ctx, k, k.pipeline.take())
	}
	return nil
}

func (t *tailer) hasSuccessor(k *track) bool {
	return slices.ContainsFunc(t.byPath[k.Path], func(other *track) bool {
		return other.number > k.number && other.file != nil && other.file.info.Size() > 0
	})
}

// advance sends events together with the position after them.
func (t *tailer) advance(ctx context.Context, k *track, b batch) error {
	t.notePosition(k)
	return t.send(ctx, b)
}

// conclude sends the last of a file, and stops following it.
func (t *tailer) conclude(ctx context.Context, k *track) error {
	b := k.finish()
	t.notePosition(k)
	t.retire(k)
	return t.send(ctx, b)
}

func (t *tailer) notePosition(k *track) {
	if reached := k.pipeline.checkpoint(); reached != k.checkpoint {
		k.checkpoint, k.fingerprint, k.Modified = reached, k.file.fingerprint(reached.Offset), k.file.info.ModTime().UnixNano()
		t.changes[k.number] = k.position
	}
}

// send takes along every change so far. Events always come with one.
func (t *tailer) send(ctx context.Context, b batch) error {
	if len(t.changes) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	select {
	case t.deliveries <- delivery{b, t.changes}:
		t.changes = make(positions)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *tailer) add(k *track) {
	t.tracks, k.stem = append(t.tracks, k), stemOf(k.Path)
	t.byPath.add(k.Path, k)
}

// attach starts reading a file that stands at the track's position.
func (t *tailer) attach(k *track, file *logFile) {
	t.detach(k)
	if k.fileID != file.id || k.Retired != 0 {
		k.fileID, k.Retired = file.id, 0
		t.changes[k.number] = k.position
	}
	k.file, k.changed, k.active = file, true, time.Now()
	t.byInode.add(listedInode(file.info), k)
	k.pipeline = t.rules.newPipeline(t.logger, k.Path, unrotated(k.Path), k.checkpoint)
	k.lines = feed.NewLines(file, k.Offset, k.pipeline.limit)
}

func (t *tailer) detach(k *track) {
	if k.file != nil {
		t.byInode.remove(listedInode(k.file.info), k)
		k.file.close()
		k.file, k.lines, k.pipeline = nil, nil, nil
	}
}

func (t *tailer) retire(k *track) {
	t.detach(k)
	k.Retired = time.Now().Unix()
	t.changes[k.number] = k.position
}

func (t *tailer) forget(k *track) {
	t.changes[k.number] = position{}
	t.byPath.remove(k.Path, k)
	t.tracks = slices.DeleteFunc(t.tracks, func(other *track) bool { return other == k })
}

// finish returns all that was waiting for more of the file.
func (k *track) finish() batch {
	k.pipeline.feed(k.lines.Rest())
	k.pipeline.release()
	return k.pipeline.take()
}

// shrink gives up the buffers of a file that has been read to its end, which
// for thousands of files would come to gigabytes.
func (k *track) shrink() {
	k.lines.Shrink()
	k.file.recent = bytes.Clone(k.file.recent)
	for _, held := range k.pipeline.held {
		if held != nil {
			held.text = bytes.Clone(held.text)
		}
	}
}

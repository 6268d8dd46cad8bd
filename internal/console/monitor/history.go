package monitor

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
)

// Every sample is kept for FineSpan, and the mean of each CoarseStep for a Day.
const (
	FineSpan   = time.Hour
	Day        = 24 * time.Hour
	CoarseStep = 5 * time.Minute
	// maxSeries bounds memory, at about 5 KiB each, however many groups come and go.
	maxSeries = 2048
)

// Point is a value at a time in Unix seconds.
type Point struct {
	At    uint32
	Value float32
}

type series struct {
	Fine, Coarse []Point
	// Folded is how many samples the last of Coarse is the mean of.
	Folded float32
}

// History is a day of named series.
type History struct {
	mu     sync.Mutex
	byName map[string]*series
}

func newHistory() *History { return &History{byName: make(map[string]*series)} }

// Points returns the last span of a series, oldest first.
func (h *History) Points(name string, now time.Time, span time.Duration) []Point {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.byName[name]
	if s == nil {
		return nil
	} else if span > FineSpan {
		return slices.Clone(since(s.Coarse, now.Add(-span)))
	}
	return slices.Clone(since(s.Fine, now.Add(-span)))
}

func since(points []Point, start time.Time) []Point {
	for len(points) > 0 && int64(points[0].At) < start.Unix() {
		points = points[1:]
	}
	return points
}

func (h *History) add(now time.Time, values map[string]float64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, s := range h.byName {
		if s.Fine, s.Coarse = since(s.Fine, now.Add(-FineSpan)), since(s.Coarse, now.Add(-Day)); len(s.Coarse) == 0 {
			delete(h.byName, name)
		}
	}
	for name, value := range values {
		ofCluster := slices.Contains([]string{BytesIn, BytesOut, Latency, Lag, Disk}, name)
		if h.byName[name] == nil && (ofCluster || len(h.byName) < maxSeries) {
			h.byName[name] = new(series)
		}
		if s := h.byName[name]; s != nil {
			s.add(now, float32(value))
		}
	}
}

func (s *series) add(now time.Time, value float32) {
	s.Fine = append(s.Fine, Point{uint32(now.Unix()), value})
	if step := uint32(now.Truncate(CoarseStep).Unix()); len(s.Coarse) == 0 || s.Coarse[len(s.Coarse)-1].At != step {
		s.Coarse, s.Folded = append(s.Coarse, Point{At: step}), 0
	}
	s.Folded++
	mean := &s.Coarse[len(s.Coarse)-1].Value
	*mean += (value - *mean) / s.Folded
}

func (h *History) load(file string) error {
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	loaded := make(map[string]*series)
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&loaded); err != nil {
		return err
	}
	h.byName = loaded
	return nil
}

// save does not sync. A power cut may cost the charts, which is cheaper than
// making producers wait behind them every minute.
func (h *History) save(file string) error {
	var data bytes.Buffer
	h.mu.Lock()
	err := gob.NewEncoder(&data).Encode(h.byName)
	h.mu.Unlock()
	if err == nil {
		err = os.WriteFile(file+".new", data.Bytes(), 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

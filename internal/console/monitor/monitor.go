// Package monitor watches a cluster from one of its nodes. It samples every
// node, keeps a day of history, judges consumer groups and raises alerts.
package monitor

import (
	"context"
	"errors"
	"log/slog"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/telemetry"
)

const (
	// DefaultInterval is the time between samples.
	DefaultInterval = 10 * time.Second
	samplesPerSave  = 6
	sampleTimeout   = 4 * time.Second
)

// The series that History holds. Each group has one too, named by LagOf.
const (
	BytesIn  = "in"
	BytesOut = "out"
	Latency  = "latency"
	Lag      = "lag"
	Disk     = "disk"
)

// LagOf names the series of one group's lag.
func LagOf(group string) string { return "lag/" + group }

// Config says what is worth an alert, and who is told.
type Config struct {
	// Lag is how many records a group may be behind, and DiskPercent how full a
	// disk may be. Zero turns that alert off.
	Lag, DiskPercent int64
	// Webhook is a URL, or empty.
	Webhook string
	// Interval is zero but in tests.
	Interval time.Duration
}

// Check refuses alerts that could never fire or be sent.
func (c Config) Check() error {
	switch u, err := url.Parse(c.Webhook); {
	case c.Webhook != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("the alert webhook must be an http:// or https:// URL")
	case c.Lag < 0:
		return errors.New("the lag to alert on cannot be negative")
	case c.DiskPercent < 0 || c.DiskPercent > 100:
		return errors.New("the disk use to alert on must be from 0 to 100 percent")
	}
	return nil
}

// Sample is the cluster at one moment. It never changes.
type Sample struct {
	At time.Time
	// Nodes holds those that answered.
	Nodes  map[int32]*Node
	Groups map[string]Group
	Alerts []Alert
}

// Node is one node's part of a Sample. Rates are per second, since the sample before.
type Node struct {
	*telemetry.Vitals
	BytesIn, BytesOut float64
}

// DiskUsed is the share of the node's disk that is taken, from 0 to 1.
func (n *Node) DiskUsed() float64 {
	if n.DiskBytes == 0 {
		return 0
	}
	return 1 - float64(n.DiskFree)/float64(n.DiskBytes)
}

// Monitor samples in the background until it is closed.
type Monitor struct {
	History *History

	node    *actors.Node
	config  Config
	logger  *slog.Logger
	file    string
	latest  atomic.Pointer[Sample]
	webhook webhook

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start loads the history that the node's data directory holds.
func Start(node *actors.Node, config Config) *Monitor {
	if config.Interval == 0 {
		config.Interval = DefaultInterval
	}
	m := &Monitor{
		History: newHistory(), node: node, config: config, logger: node.Logger,
		file: filepath.Join(node.Store.Path(), "history"), webhook: webhook{url: config.Webhook},
	}
	if err := m.History.load(m.file); err != nil {
		m.logger.Warn("the console's charts start afresh", "file", m.file, "error", err)
	}
	m.latest.Store(new(Sample))
	var ctx context.Context
	ctx, m.stop = context.WithCancel(context.Background())
	m.running.Go(func() { m.run(ctx) })
	return m
}

// Latest is the newest sample, which is empty for a moment after Start.
func (m *Monitor) Latest() *Sample { return m.latest.Load() }

// Close saves the history.
func (m *Monitor) Close() {
	m.stop()
	m.running.Wait()
	m.save()
}

func (m *Monitor) run(ctx context.Context) {
	ticker := time.NewTicker(m.config.Interval)
	defer ticker.Stop()
	for count := 1; ; count++ {
		m.sample(ctx)
		m.notify(ctx)
		if count%samplesPerSave == 0 {
			m.save()
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Monitor) save() {
	if m.node.Store.Writable() != nil {
		return // What space is left is for records.
	}
	if err := m.History.save(m.file); err != nil {
		m.logger.Warn("cannot save the console's charts", "error", err)
	}
}

func (m *Monitor) sample(ctx context.Context) {
	asking, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	last, next := m.Latest(), &Sample{At: time.Now(), Nodes: map[int32]*Node{}, Groups: map[string]Group{}}
	reports := m.node.Reports(asking, actors.Question{Vitals: true})
	if ctx.Err() != nil {
		return
	}
	values := map[string]float64{Lag: 0}
	var latencies telemetry.Latencies
	for id, report := range reports {
		if report.Vitals == nil {
			continue
		}
		n := &Node{Vitals: report.Vitals}
		next.Nodes[id], values[Disk] = n, max(values[Disk], n.DiskUsed())
		if was := last.Nodes[id]; was != nil && was.Started.Equal(n.Started) {
			seconds := next.At.Sub(last.At).Seconds()
			n.BytesIn, n.BytesOut = float64(n.ProducedBytes-was.ProducedBytes)/seconds, float64(n.FetchedBytes-was.FetchedBytes)/seconds
			values[BytesIn] += n.BytesIn
			values[BytesOut] += n.BytesOut
			for i := range latencies {
				latencies[i] += n.ProduceLatencies[i] - was.ProduceLatencies[i]
			}
		}
		for _, progress := range n.Groups {
			next.Groups[progress.Name] = last.Groups[progress.Name].next(progress)
			values[LagOf(progress.Name)] = float64(progress.Lag)
			values[Lag] += float64(progress.Lag)
		}
	}
	if p99 := latencies.Quantile(0.99); p99 > 0 {
		values[Latency] = p99
	}
	// A group whose coordinator is moving must not seem to have recovered.
	for name, group := range last.Groups {
		if _, seen := next.Groups[name]; !seen && !group.missed {
			group.missed = true
			next.Groups[name] = group
		}
	}
	m.History.add(next.At, values)
	next.Alerts = carryOver(last.Alerts, m.troubles(next), next.At)
	m.latest.Store(next)
}

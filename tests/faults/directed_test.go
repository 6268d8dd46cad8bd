//go:build linux

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// scene is a cluster with one partition, for a test of one fault.
type scene struct {
	*workload
	partition Partition
	producer  *kgo.Client
	written   []Record
}

func newScene(t *testing.T, nodes int, withDisks bool) *scene {
	t.Parallel()
	c := startCluster(t, nodes, withDisks)
	s := &scene{workload: &workload{cluster: c, history: new(History)}, partition: Partition{"orders", 0}, producer: c.client()}
	t.Cleanup(s.producer.Close)
	c.createTopic(s.partition.Topic, 1, nil)
	s.write(10)
	return s
}

// write has records acknowledged, each in a batch of its own.
func (s *scene) write(count int) {
	s.t.Helper()
	for range count {
		done := make(chan Send, 1)
		s.send(s.producer, "producer", s.partition, func(sent Send) { done <- sent })
		await(s.t, "a write", func(ctx context.Context) error {
			select {
			case sent := <-done:
				s.written = append(s.written, sent.Record)
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}
}

// awaitRefusal writes, with no retries, until the node says that its disk is full.
func (s *scene) awaitRefusal() {
	s.t.Helper()
	s.createTopic("scratch", 1, nil)
	client := s.client(kgo.DisableIdempotentWrite(), kgo.RecordRetries(0), kgo.ProducerBatchCompression(kgo.NoCompression()))
	defer client.Close()
	await(s.t, "a write to be refused", func(ctx context.Context) error {
		err := client.ProduceSync(ctx, &kgo.Record{Topic: "scratch", Value: make([]byte, 256<<10)}).FirstErr()
		if errors.Is(err, kerr.KafkaStorageError) && kerr.IsRetriable(err) {
			return nil
		}
		return fmt.Errorf("the write gave %w", err)
	})
}

func (s *scene) expectIntactEverywhere() {
	s.t.Helper()
	for _, log := range s.readEveryReplica(s.partition) {
		if !slices.Equal(log.Records, s.written) {
			s.t.Fatalf("node %d has %v, want %v", log.Node, log.Records, s.written)
		}
	}
}

func (s *scene) leader() *node { return s.nodes[s.replicas(s.partition)[0]-1] }

// locate finds a record in a stopped node's value logs.
func (n *node) locate(r Record) (path string, at int64) {
	for _, file := range n.files("volumes", ".vlog") {
		f, err := os.Open(file.path)
		must(n.cluster.t, err)
		data := make([]byte, file.used)
		_, err = f.ReadAt(data, 0)
		must(n.cluster.t, errors.Join(err, f.Close()))
		if i := bytes.Index(data, fmt.Appendf(nil, "%s %d ", r.Producer, r.Serial)); i >= 0 {
			path, at = file.path, int64(i) // The last is the one in use.
		}
	}
	return path, at
}

// verify runs `troupe storage verify` on a stopped node.
func (n *node) verify() error {
	binary, err := bed.TroupeBinary()
	must(n.cluster.t, err)
	_, err = testbed.Output(testbed.Command(context.Background(), binary, "storage", "verify", "--data-dir", n.DataDir))
	return err
}

func TestAFullDiskRefusesWritesServesReadsAndPasses(t *testing.T) {
	s := newScene(t, 1, true)
	n := s.nodes[0]
	n.disk.fill()
	s.awaitRefusal()
	s.expectIntactEverywhere()
	for _, end := range []func(){n.kill, n.stop} {
		end()
		n.start()
		n.awaitServing()
		s.expectIntactEverywhere()
		s.awaitRefusal()
	}
	_, err := s.admin.DeleteTopic(t.Context(), "scratch")
	must(t, err)
	n.disk.free()
	s.write(3)
	s.expectIntactEverywhere()
}

func TestALeaderWithAFullDiskHandsOver(t *testing.T) {
	s := newScene(t, 3, true)
	s.leader().disk.fill()
	s.write(100) // More than fit in the pages that it has claimed already.
	s.heal()
	s.awaitInSync()
	s.expectIntactEverywhere()
}

func TestExhaustedDescriptorsSpareOpenConnectionsAndPass(t *testing.T) {
	s := newScene(t, 1, false)
	n := s.nodes[0]
	read := func(ctx context.Context) error {
		got, err := fetch(ctx, s.producer, n.ID, s.partition, 0, kgo.ReadCommitted())
		if err == nil && !slices.Equal(got.records, s.written) {
			return fmt.Errorf("read %v, want %v", got.records, s.written)
		}
		return err
	}
	await(t, "a read", read)

	n.limitDescriptors(0)
	var asking sync.WaitGroup
	asking.Go(func() { // The controller cannot write its log, so this may fail.
		_, _ = s.admin.CreateTopic(t.Context(), 1, 1, nil, "late")
	})
	await(t, "the node to run short", func(context.Context) error {
		if !n.said("too many open files") {
			return errors.New(n.LogTail())
		}
		return nil
	})
	s.write(3)
	await(t, "a read", read)

	n.limitDescriptors(unlimited)
	asking.Wait()
	s.createTopic("late", 1, nil)
	s.write(3)
	s.expectIntactEverywhere()
	n.stop()
}

func TestADamagedLeaderIsRepaired(t *testing.T) {
	s := newScene(t, 3, false)
	record := func(n *node) (string, int64) { return n.locate(s.written[len(s.written)-3]) }
	newest := func(dir, suffix string) func(*node) (string, int64) {
		return func(n *node) (string, int64) {
			files := n.files(dir, suffix)
			return files[len(files)-1].path, files[len(files)-1].used / 2
		}
	}
	for _, c := range []struct {
		name    string
		end     func(*node)
		find    func(*node) (string, int64)
		harm    harm
		noticed string
	}{
		{"open volume, flipped", (*node).kill, record, flipBit, "a volume is damaged"},
		{"open volume, shortened", (*node).kill, record, os.Truncate, "a volume is damaged"},
		{"sealed volume, flipped", (*node).stop, record, flipBit, "a replica is damaged"},
		{"sealed volume, shortened", (*node).stop, record, os.Truncate, "a replica is damaged"},
		{"index, flipped", (*node).stop, newest("volumes", ".sst"), flipBit, "rebuilding a damaged index"},
		{"index, shortened", (*node).stop, newest("volumes", ".sst"), os.Truncate, "rebuilding a damaged index"},
		{"controller's log, flipped", (*node).kill, newest("controller", ".mem"), flipBit, "controller: it is damaged"},
	} {
		t.Log(c.name)
		s.write(5)
		s.awaitInSync()
		victim := s.leader()
		c.end(victim)
		must(t, c.harm(c.find(victim)))
		before := len(victim.log())
		victim.restartDamaged()
		if log := victim.log()[before:]; !strings.Contains(log, c.noticed) {
			t.Fatalf("the node did not log %q:\n%s", c.noticed, log)
		}
		s.awaitInSync()
		s.expectIntactEverywhere()
	}
}

func TestWithNoHealthyCopyTheRestStaysReadable(t *testing.T) {
	const damaged = 4
	s := newScene(t, 1, false)
	n := s.nodes[0]
	n.stop()
	must(t, n.verify())
	path, at := n.locate(s.written[damaged])
	must(t, flipBit(path, at))
	asDamaged, err := os.ReadFile(path)
	must(t, err)
	if err := n.verify(); err == nil || !strings.Contains(err.Error(), "orders partition 0: offsets 4 to 4 are damaged") {
		t.Errorf("verify gave %v", err)
	}

	n.start()
	await(t, "the node to notice by itself", func(context.Context) error {
		if !n.said(`topic=orders partition=0 error="offsets 4 to 4 are damaged`) {
			return errors.New(n.LogTail())
		}
		return nil
	})
	s.write(3)
	for offset, want := range map[int64][]Record{0: s.written[:damaged], damaged: nil, damaged + 1: s.written[damaged+1:]} {
		await(t, "a fetch", func(ctx context.Context) error {
			got, err := fetch(ctx, s.producer, n.ID, s.partition, offset, kgo.ReadCommitted())
			if !slices.Equal(got.records, want) || want == nil && !errors.Is(err, kerr.KafkaStorageError) {
				return errors.Join(err, fmt.Errorf("offset %d gave %v", offset, got.records))
			}
			return nil
		})
	}
	n.stop()
	if now, err := os.ReadFile(path); !bytes.Equal(now, asDamaged) {
		t.Errorf("the damaged file was changed: %v", err)
	}
}

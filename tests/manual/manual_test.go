// Package manual does what the docs tell an operator to do, with the real binary.
package manual

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

const patience = 5 * time.Minute // The first test builds the binary.

var bed *testbed.Bed

func TestMain(m *testing.M) { testbed.RunTests(m, &bed) }

// operator has a cluster, and a shell to run troupe in.
type operator struct {
	*testbed.Cluster
	t   *testing.T
	ctx context.Context
}

func newOperator(t *testing.T, nodes int) operator {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	cluster, err := bed.Prepare(ctx, testbed.Config{Broker: testbed.Troupe, Nodes: nodes, Settings: map[string]string{"group.initial.rebalance.delay.ms": "0"}})
	wire.Check(t, err)
	t.Cleanup(func() { wire.Check(t, cluster.Close()) })
	return operator{cluster, t, ctx}
}

func (o operator) start() {
	o.t.Helper()
	wire.Check(o.t, errors.Join(o.Start(), o.WaitReady(o.ctx)))
}

func (o operator) try(stdin string, args ...string) (string, error) {
	o.t.Helper()
	binary, err := bed.TroupeBinary()
	wire.Check(o.t, err)
	cmd := testbed.Command(o.ctx, binary, args...)
	cmd.Env, cmd.Stdin = append(os.Environ(), "TROUPE_BROKERS="+strings.Join(o.Addrs(), ",")), strings.NewReader(stdin)
	out, err := testbed.Output(cmd)
	return string(out), err
}

func (o operator) troupe(stdin string, args ...string) string {
	o.t.Helper()
	out, err := o.try(stdin, args...)
	wire.Check(o.t, err)
	return out
}

func TestBackupsBringBackRecordsOffsetsAndTransactions(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			o := newOperator(t, nodes)
			o.start()
			o.troupe("a\nb\n", "produce", "t")
			o.troupe("", "consume", "t", "--from-beginning", "--group", "g", "-n", "1")
			open, err := kgo.NewClient(kgo.SeedBrokers(o.Addrs()...), kgo.TransactionalID("open"))
			wire.Check(t, err)
			defer open.Close()
			wire.Check(t, errors.Join(open.BeginTransaction(), open.ProduceSync(o.ctx, &kgo.Record{Topic: "t", Value: []byte("c")}).FirstErr()))

			backups := t.TempDir()
			for _, n := range o.Nodes {
				o.troupe("", "storage", "backup", "--data-dir", n.DataDir, filepath.Join(backups, fmt.Sprint(n.ID)))
			}
			o.troupe("after the backup\n", "produce", "t")
			for _, n := range o.Nodes {
				wire.Check(t, errors.Join(n.Kill(), os.RemoveAll(n.DataDir)))
			}
			for _, n := range o.Nodes {
				o.troupe("", "storage", "restore", "--data-dir", n.DataDir, filepath.Join(backups, fmt.Sprint(n.ID)))
			}
			if nodes > 1 {
				o.troupe("", "storage", "recover-quorum", "--data-dir", o.Nodes[0].DataDir)
			}
			o.start()

			wire.Check(t, open.EndTransaction(o.ctx, kgo.TryCommit))
			o.troupe("d\n", "produce", "t")
			wire.Expect(t, "what the group has yet to read", o.troupe("", "consume", "t", "--group", "g", "--isolation", "read_committed", "-n", "3"), "b\nc\nd\n")
		})
	}
}

func TestAStoppedNodeCanBeVerifiedAndDumped(t *testing.T) {
	o := newOperator(t, 1)
	o.start()
	o.troupe("a record to spoil\n", "produce", "t")
	n := o.Nodes[0]
	if _, err := o.try("", "storage", "verify", "--data-dir", n.DataDir); err == nil || !strings.Contains(err.Error(), "locked") {
		t.Errorf("verifying a running node gave %v", err)
	}
	wire.Check(t, n.Stop(o.ctx))
	for args, want := range map[string]string{"verify": "No damage.", "dump --batches": "batch 0-0: epoch 0, 1 records"} {
		if out := o.troupe("", append(strings.Fields("storage "+args), "--data-dir", n.DataDir)...); !strings.Contains(out, want) {
			t.Errorf("storage %s printed %q, want %q in it", args, out, want)
		}
	}

	logs, err := filepath.Glob(filepath.Join(n.DataDir, "volumes", "*", "*.vlog"))
	wire.Check(t, err)
	data, err := os.ReadFile(logs[0])
	wire.Check(t, errors.Join(err, os.WriteFile(logs[0], []byte(strings.Replace(string(data), "spoil", "SPOIL", 1)), 0o600)))
	if _, err := o.try("", "storage", "verify", "--data-dir", n.DataDir); err == nil || !strings.Contains(err.Error(), "t partition 0: offsets 0 to 0 are damaged") {
		t.Errorf("verifying a damaged node gave %v", err)
	}
}

package tests

import (
	"context"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// An ownNode belongs to one test, which may therefore stop it.
type ownNode struct {
	*testbed.Node
	t *testing.T
}

// newNode runs the test in parallel with others, and gives it a node to start.
func newNode(t *testing.T, settings map[string]string) ownNode {
	t.Helper()
	t.Parallel()
	cluster, err := bed.Prepare(t.Context(), nodeConfig(settings))
	wire.Check(t, err)
	n := ownNode{cluster.Nodes[0], t}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the node's log ends:\n%s", n.LogTail())
		}
		wire.Check(t, cluster.Close())
	})
	return n
}

// start returns a connection once the node is ready and leads the partitions.
func (n ownNode) start(partitions ...wire.Partition) client {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), 2*wire.Patience)
	defer cancel()
	wire.Check(n.t, n.Start())
	wire.Check(n.t, n.WaitReady(ctx, 1))
	c := dial(n.t, n.Node)
	for _, p := range partitions {
		c.AwaitLeader(p)
	}
	return c
}

func (n ownNode) stop() {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), wire.Patience)
	defer cancel()
	wire.Check(n.t, n.Stop(ctx))
}

func (n ownNode) kill() {
	n.t.Helper()
	wire.Check(n.t, n.Kill())
}

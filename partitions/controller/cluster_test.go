package controller_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// cluster applies commands one log entry at a time. Unless a test says otherwise,
// they are about partition 0 of the topic "t", whose id is zero.
type cluster struct {
	*controller.Image
	t *testing.T
}

// newCluster has a broker in each of the racks, with ids from 1.
func newCluster(t *testing.T, racks ...string) *cluster {
	c := &cluster{controller.NewImage(), t}
	for i, rack := range racks {
		c.must(controller.Command{Register: &controller.Register{Registration: controller.Registration{ID: int32(i + 1), Rack: rack}}})
	}
	return c
}

// newPartition has four brokers, and the partition on the given ones.
func newPartition(t *testing.T, settings map[string]string, replicas ...int32) *cluster {
	c := newCluster(t, "", "", "", "")
	c.must(controller.Command{CreateTopic: &controller.CreateTopic{Name: "t", Placement: [][]int32{replicas}, Settings: settings}})
	return c
}

func encode(t *testing.T, m *controller.Image) []byte {
	t.Helper()
	data, err := m.Encode()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// do also checks what holds for every command: the image before it is untouched,
// a failure changes nothing, and a node restored from a snapshot would agree.
func (c *cluster) do(command controller.Command) controller.Result {
	c.t.Helper()
	before := encode(c.t, c.Image)
	restored, err := controller.DecodeImage(before)
	if err != nil {
		c.t.Fatal(err)
	}
	editor, twin := c.Edit(), restored.Edit()
	editor.Index, twin.Index = c.Index+1, c.Index+1
	result := editor.Do(command)
	if twin.Do(command); !bytes.Equal(encode(c.t, editor.Image), encode(c.t, twin.Image)) {
		c.t.Fatal("the command had a different effect on a restored image")
	}
	if !bytes.Equal(before, encode(c.t, c.Image)) {
		c.t.Fatal("the command changed the image before it")
	}
	if twin.Index = c.Index; result.Err != nil && !bytes.Equal(before, encode(c.t, twin.Image)) {
		c.t.Fatalf("the command had an effect, and failed: %v", result.Err)
	}
	c.Image = editor.Image
	return result
}

func (c *cluster) must(command controller.Command) controller.Result {
	c.t.Helper()
	result := c.do(command)
	if result.Err != nil {
		c.t.Fatal(result.Err)
	}
	return result
}

func (c *cluster) refuses(command controller.Command, want error) {
	c.t.Helper()
	if err := c.do(command).Err; !errors.Is(err, want) {
		c.t.Errorf("got %v, want %v", err, want)
	}
}

func (c *cluster) partition() *controller.Partition { return c.Topic("t").Partition(0) }

// want compares the partition, but for its epoch, version and reported ends, and
// for the order within sets.
func (c *cluster) want(want controller.Partition) {
	c.t.Helper()
	got := *c.partition()
	if want.Replicas == nil {
		want.Replicas = got.Replicas
	}
	for _, set := range []*[]int32{&got.ISR, &got.Eligible, &got.Crashed, &got.Adding} {
		*set = slices.Sorted(slices.Values(*set))
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(got, "LeaderEpoch", "Version", "Ends")); diff != "" {
		c.t.Fatalf("the partition differs (-want +got):\n%s", diff)
	}
}

func ids(nodes ...int32) []int32 { return nodes }

func (c *cluster) fence(nodes ...int32) {
	c.t.Helper()
	for _, node := range nodes {
		c.must(controller.Command{SetFenced: &controller.SetFenced{Node: node, Epoch: c.Brokers[node].Epoch, Fenced: true}})
	}
}

func cleanly(*controller.Register)        {}
func wiped(r *controller.Register)        { r.DirectoryID++ }
func damaged(r *controller.Register)      { r.Damaged = true }
func withoutCache(r *controller.Register) { r.LostCache = true }

func (c *cluster) restart(node int32, how func(*controller.Register)) {
	c.t.Helper()
	r := &controller.Register{Registration: c.Brokers[node].Registration}
	r.Session++
	how(r)
	c.must(controller.Command{Register: r})
}

func (c *cluster) run(node int32) partitions.Incarnation {
	return partitions.Incarnation{Node: node, BrokerEpoch: c.Brokers[node].Epoch}
}

// proposal is as a replica would make it now.
func (c *cluster) proposal(from int32, p partitions.Proposal) controller.Command {
	p.From, p.LeaderEpoch, p.Version = c.run(from), c.partition().LeaderEpoch, c.partition().Version
	return controller.Command{FromReplica: &controller.FromReplica{Proposal: p}}
}

func (c *cluster) changeISR(isr ...int32) controller.Command {
	p := partitions.Proposal{Kind: partitions.ChangeISR}
	for _, node := range isr {
		p.ISR = append(p.ISR, c.run(node))
	}
	return c.proposal(c.partition().Leader, p)
}

func (c *cluster) reportEnd(from, epoch int32, end int64) {
	c.t.Helper()
	c.must(c.proposal(from, partitions.Proposal{Kind: partitions.ReportEnd, LastEpoch: epoch, End: end}))
}

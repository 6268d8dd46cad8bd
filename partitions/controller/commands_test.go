package controller_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/partitions/controller"
)

func TestBadCommandsAreRefusedAndChangeNothing(t *testing.T) {
	c := newPartition(t, nil, 1, 2)
	c.must(create("a.b", 1, 1))
	internal := c.must(create(controller.OffsetsTopic, 1, 1)).Topic
	c.fence(4)
	placed := func(placement ...[]int32) controller.Command {
		return controller.Command{CreateTopic: &controller.CreateTopic{ID: controller.TopicID{1}, Name: "new", Placement: placement}}
	}
	for name, tc := range map[string]struct {
		command controller.Command
		want    error
	}{
		"name taken":            {create("t", 1, 1), kerr.TopicAlreadyExists},
		"name alike":            {create("a_b", 1, 1), kerr.InvalidTopicException},
		"name too long":         {create(strings.Repeat("n", 250), 1, 1), kerr.InvalidTopicException},
		"name of a directory":   {create("..", 1, 1), kerr.InvalidTopicException},
		"no partitions":         {create("new", 0, 1), kerr.InvalidPartitions},
		"too many partitions":   {create("new", 1<<31-1, 1), kerr.PolicyViolation},
		"too many replicas":     {create("new", 1, 5), kerr.InvalidReplicationFactor},
		"unknown broker":        {placed(ids(9)), kerr.InvalidReplicaAssignment},
		"broker twice":          {placed(ids(1, 1)), kerr.InvalidReplicaAssignment},
		"no replicas":           {placed(ids()), kerr.InvalidReplicaAssignment},
		"uneven replicas":       {placed(ids(1), ids(1, 2)), kerr.InvalidReplicaAssignment},
		"no replica up":         {placed(ids(4)), kerr.InvalidReplicaAssignment},
		"move to nowhere":       {reassign(1, 9), kerr.InvalidReplicaAssignment},
		"fewer partitions":      {controller.Command{AddPartitions: &controller.AddPartitions{Name: "t", Total: 1}}, kerr.InvalidPartitions},
		"grow internal topic":   {controller.Command{AddPartitions: &controller.AddPartitions{Name: internal.Name, Total: 2}}, kerr.InvalidTopicException},
		"delete internal topic": {controller.Command{DeleteTopic: &controller.DeleteTopic{ID: internal.ID}}, kerr.InvalidTopicException},
		"delete unknown topic":  {controller.Command{DeleteTopic: &controller.DeleteTopic{ID: controller.TopicID{9}}}, kerr.UnknownTopicID},
	} {
		t.Run(name, func(t *testing.T) { (&cluster{c.Image, t}).refuses(tc.command, tc.want) })
	}
}

func TestAnEmptyPlacementMeansNone(t *testing.T) {
	command := create("t", 2, 1)
	command.CreateTopic.Placement = [][]int32{}
	if got := newCluster(t, "").must(command).Topic.Partitions; len(got) != 2 {
		t.Errorf("the topic has %d partitions, want 2", len(got))
	}
}

func TestADeletedTopicLeavesEvidenceAndFreesItsName(t *testing.T) {
	c := newPartition(t, nil, 1)
	c.must(controller.Command{DeleteTopic: new(controller.DeleteTopic)})
	c.must(controller.Command{CreateTopic: &controller.CreateTopic{ID: controller.TopicID{1}, Name: "t", Partitions: 1}})
	c.refuses(reassign(2), kerr.UnknownTopicOrPartition)
	if !slices.Equal(c.Deleted, []controller.TopicID{{}}) {
		t.Errorf("the deleted topics are %v", c.Deleted)
	}
}

func TestEachBatchAppliesOnceEvenAcrossASnapshot(t *testing.T) {
	image := controller.NewImage()
	for i, step := range []struct {
		node  int32
		id    controller.BatchID
		fresh bool
	}{
		{1, controller.BatchID{Session: 7, Sequence: 1}, true},
		{1, controller.BatchID{Session: 7, Sequence: 1}, false},
		{2, controller.BatchID{Session: 7, Sequence: 1}, true},
		{1, controller.BatchID{Session: 7, Sequence: 2}, true},
		{1, controller.BatchID{Session: 7, Sequence: 1}, false},
		{1, controller.BatchID{Session: 8, Sequence: 1}, true},
	} {
		editor, next := image.Edit(), image.NextProducerID
		commands := []controller.Command{{ReserveProducerIDs: &controller.ReserveProducerIDs{Count: 10}}}
		results, fresh := editor.Apply(uint64(i+1), &controller.Batch{Node: step.node, BatchID: step.id, Commands: commands})
		if fresh != step.fresh || fresh != (editor.NextProducerID == next+10) || fresh && results[0].FirstProducerID != next {
			t.Fatalf("step %d: fresh is %t, with results %+v, and the next id went from %d to %d", i, fresh, results, next, editor.NextProducerID)
		}
		var err error
		if image, err = controller.DecodeImage(encode(t, editor.Image)); err != nil || image.Index != uint64(i+1) {
			t.Fatalf("step %d: restored %+v, with error %v", i, image, err)
		}
	}
}

func TestRefoundingLeapsAheadOfWhatWasLost(t *testing.T) {
	survivor := newPartition(t, nil, 1, 2)
	lost := &cluster{survivor.Image, t}
	for range 20 {
		lost.restart(1, cleanly)
		lost.must(controller.Command{ReserveProducerIDs: &controller.ReserveProducerIDs{Count: 1000}})
	}
	survivor.Image = survivor.Refound(1 << 20)
	if survivor.partition().LeaderEpoch <= lost.partition().LeaderEpoch || survivor.NextProducerID <= lost.NextProducerID {
		t.Errorf("epoch %d and producer id %d could be given out twice", survivor.partition().LeaderEpoch, survivor.NextProducerID)
	}
}

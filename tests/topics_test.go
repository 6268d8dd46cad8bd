package tests

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

// awaitTopic repeats req, which names one topic, until the topic exists.
func (c client) awaitTopic(req *kmsg.MetadataRequest) kmsg.MetadataResponseTopic {
	c.t.Helper()
	var topic kmsg.MetadataResponseTopic
	wire.Await(c.t, "the topic to exist", func() bool {
		topic = wire.Do(c.Conn, req).Topics[0]
		return topic.ErrorCode == 0
	})
	return topic
}

func (c client) deleteTopic(topic wire.Topic) {
	c.t.Helper()
	wire.ExpectCode(c.t, wire.Do(c.Conn, wire.DeleteTopics(topic.Name)).Topics[0].ErrorCode, nil)
}

// expectNoTopic proves absence by creating the topic: Metadata might only be late.
func (c client) expectNoTopic(name string) {
	c.t.Helper()
	c.CreateTopic(name, 1)
}

func TestMetadataTellsNullTopicsFromNone(t *testing.T) {
	c := connect(t)
	name := c.newTopic(1).Name
	for _, test := range []struct {
		name    string
		version int16
		topics  []kmsg.MetadataRequestTopic
		wantAll bool
	}{
		{"empty at v0", 0, []kmsg.MetadataRequestTopic{}, true},
		{"empty at v1", 1, []kmsg.MetadataRequestTopic{}, false},
		{"null at v1", 1, nil, true},
		{"empty at v13", 13, []kmsg.MetadataRequestTopic{}, false},
		{"null at v13", 13, nil, true},
	} {
		topics := wire.Do(c.Conn, &kmsg.MetadataRequest{Version: test.version, Topics: test.topics}).Topics
		listed := slices.ContainsFunc(topics, func(topic kmsg.MetadataResponseTopic) bool { return *topic.Topic == name })
		wire.Expect(t, test.name+" lists the topic", listed, test.wantAll)
	}
}

func TestMetadataCreatesATopicOnlyIfAllowed(t *testing.T) {
	c := connect(t)
	forbidden := newTopicName()
	wire.ExpectCode(t, wire.Do(c.Conn, wire.Metadata(forbidden)).Topics[0].ErrorCode, kerr.UnknownTopicOrPartition)
	c.expectNoTopic(forbidden)

	allowed := wire.Metadata(newTopicName())
	allowed.AllowAutoTopicCreation = true
	tooOldToForbid := wire.At(3, wire.Metadata(newTopicName()))
	for _, req := range []*kmsg.MetadataRequest{allowed, tooOldToForbid} {
		wire.Expect(t, "partitions", len(c.awaitTopic(req).Partitions), 1)
	}
}

func TestValidateOnlyChecksButDoesNotCreate(t *testing.T) {
	c := connect(t)
	req := wire.CreateTopics(wire.TopicSpec(newTopicName(), 1))
	req.ValidateOnly = true

	wire.ExpectCode(t, wire.Do(c.Conn, req).Topics[0].ErrorCode, nil)
	c.expectNoTopic(req.Topics[0].Topic)
	wire.ExpectCode(t, wire.Do(c.Conn, req).Topics[0].ErrorCode, kerr.TopicAlreadyExists)
}

func TestAddedPartitionsStartEmptyBesideTheOldOnes(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(1)
	c.Append(topic.Partition(0), wire.Values("old"))

	wire.ExpectCode(t, wire.Do(c.Conn, wire.CreatePartitions(topic.Name, 3)).Topics[0].ErrorCode, nil)
	c.AwaitLeader(topic.Partition(2))
	wire.Expect(t, "offset", c.Append(topic.Partition(2), wire.Values("new")), 0)
	c.expectValues(topic.Partition(0), "old")
}

func TestARecreatedTopicInheritsNothing(t *testing.T) {
	c := connect(t)
	old, producer := c.newPartition("max.message.bytes=100"), c.NewProducer()
	c.Append(old, wire.Values("old").From(producer, 0))
	c.deleteTopic(old.Topic)

	recreated := c.CreateTopic(old.Topic.Name, 1).Partition(0)
	c.expectValues(recreated)
	wire.ExpectCode(t, c.ProduceOne(old.Write(wire.Values("late"))).ErrorCode, kerr.UnknownTopicID)
	wire.ExpectCode(t, c.FetchOne(old.At(0)).ErrorCode, kerr.UnknownTopicID)

	c.Append(recreated, batchOfSize(1000).From(producer, 0))
	wire.Expect(t, "log end", c.LogEnd(recreated), 1)
}

package tests

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func advertised(reply *kmsg.ApiVersionsResponse) map[kmsg.Key]wire.VersionRange {
	ranges := make(map[kmsg.Key]wire.VersionRange)
	for _, api := range reply.ApiKeys {
		ranges[kmsg.Key(api.ApiKey)] = wire.VersionRange{Lowest: api.MinVersion, Highest: api.MaxVersion}
	}
	return ranges
}

func TestAdvertisedVersionsAreKafkas(t *testing.T) {
	c := connect(t)
	want := wire.Served()
	// Older librdkafka sends everything uncompressed unless Produce v0 is listed.
	want[kmsg.Produce] = wire.VersionRange{Lowest: 0, Highest: want[kmsg.Produce].Highest}

	for _, version := range want[kmsg.ApiVersions].All() {
		got := advertised(wire.Do(c.Conn, wire.At(version, wire.APIVersions())))
		for api := range want {
			wire.Expect(t, fmt.Sprintf("%s in ApiVersions v%d", api.Name(), version), got[api], want[api])
		}
	}
}

func TestANewerClientIsToldWhichAPIVersionsToUse(t *testing.T) {
	c := connect(t)
	future := c.Frame(wire.At(99, wire.APIVersions()))
	future[len(future)-1] = 0xff // A future body need not parse today.

	c.Write(future)
	refusal := &kmsg.ApiVersionsResponse{Version: 0}
	wire.Check(t, c.Read(refusal))
	wire.ExpectCode(t, refusal.ErrorCode, kerr.UnsupportedVersion)
	wire.Expect(t, "range", advertised(refusal)[kmsg.ApiVersions], wire.Served()[kmsg.ApiVersions])

	wire.ExpectCode(t, wire.Do(c.Conn, wire.At(3, wire.APIVersions())).ErrorCode, nil)
}

// wire refuses any reply that is not exactly in the layout of the version asked for.
func TestEveryVersionIsAnsweredInItsOwnLayout(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	requests := []kmsg.Request{
		wire.APIVersions(),
		wire.Metadata(p.Topic.Name),
		kmsg.NewPtrDescribeClusterRequest(),
		wire.CreateTopics(wire.TopicSpec(newTopicName(), 1)),
		wire.CreatePartitions(p.Topic.Name, 2),
		wire.DescribeConfigs(kmsg.ConfigResourceTypeTopic, p.Topic.Name),
		wire.InitProducerID(),
		wire.Produce(p.Write(wire.Values("a"))),
		wire.Fetch(p.At(0)),
		wire.ListOffsets(p.At(wire.LatestOffset)),
		wire.OffsetForLeaderEpoch(p.At(0)),
		wire.DeleteRecords(p.At(1)),
		wire.DeleteTopics(p.Topic.Name),
	}
	for _, req := range requests {
		for _, version := range wire.Served()[kmsg.Key(req.Key())].All() {
			c.Write(c.Frame(wire.At(version, req)))
			wire.Check(t, c.Read(req.ResponseKind()))
		}
	}
}

func TestRecordsWrittenAtAnyVersionAreReadAtAnyOther(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	var want []string
	for _, version := range wire.Served()[kmsg.Produce].All() {
		value := fmt.Sprint("v", version)
		reply := wire.Do(c.Conn, wire.At(version, wire.Produce(p.Write(wire.Values(value)))))
		wire.Expect(t, "offset of "+value, reply.Topics[0].Partitions[0].BaseOffset, int64(len(want)))
		want = append(want, value)
	}
	for _, version := range wire.Served()[kmsg.Fetch].All() {
		reply := wire.Do(c.Conn, wire.At(version, wire.Fetch(p.At(0))))
		wire.Expect(t, fmt.Sprint("fetched at v", version), fetchedValues(t, reply)[0], want)
	}
}

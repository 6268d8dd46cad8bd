package interop

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func clusterScenarios() []scenario {
	return []scenario{
		{kmsg.ApiVersions, "handshake", handshake},
		{kmsg.DescribeCluster, "cluster", describeCluster},
		{kmsg.Metadata, "by-name", metadataByName},
		{kmsg.Metadata, "by-id", metadataByID},
		{kmsg.Metadata, "auto-creation", metadataAutoCreation},
	}
}

func handshake(s *session) {
	ask(s, "plain", wire.APIVersions())
	if s.version >= 3 {
		req := wire.APIVersions()
		req.ClientSoftwareName = "not a name!"
		ask(s, "bad software name", req)
	}
	if s.version >= 5 {
		req := wire.APIVersions()
		req.NodeID = 1
		ask(s, "node id without cluster id", req)
		req.ClusterID = new("another-cluster")
		ask(s, "wrong cluster", req)
		req.ClusterID = wire.Do(s.Conn, wire.Metadata()).ClusterID
		ask(s, "right cluster and node", req)
		req.NodeID = 2
		ask(s, "wrong node", req)
	}
}

func describeCluster(s *session) {
	const brokers, controllers = 1, 2
	ask(s, "plain", &kmsg.DescribeClusterRequest{EndpointType: brokers})
	ask(s, "same id in Metadata", wire.Metadata())
	ask(s, "everything", &kmsg.DescribeClusterRequest{EndpointType: brokers, IncludeClusterAuthorizedOperations: true, IncludeFencedBrokers: true})
	ask(s, "controllers", &kmsg.DescribeClusterRequest{EndpointType: controllers})
	ask(s, "unknown endpoint type", &kmsg.DescribeClusterRequest{EndpointType: 9})
}

func metadataByName(s *session) {
	name := s.topic("known", 2).Name
	ask(s, "known", wire.Metadata(name))
	ask(s, "twice", wire.Metadata(name, name))
	ask(s, "illegal names", wire.Metadata("no spaces", "..", ""))
	if s.version >= 1 {
		ask(s, "none", wire.Metadata())
	}
	if s.version >= 4 {
		ask(s, "known and unknown", wire.Metadata(name, s.name("unknown")))
	}
	req := wire.Metadata(name)
	req.IncludeClusterAuthorizedOperations, req.IncludeTopicAuthorizedOperations = true, true
	ask(s, "operations", req)
}

func metadataByID(s *session) {
	if s.version < 10 {
		return
	}
	known, other := s.topic("known", 1), s.topic("other", 1)
	request := func(topics ...kmsg.MetadataRequestTopic) *kmsg.MetadataRequest {
		return &kmsg.MetadataRequest{Topics: topics}
	}
	byID := kmsg.MetadataRequestTopic{TopicID: known.ID}
	ask(s, "known", request(byID))
	ask(s, "unknown", request(kmsg.MetadataRequestTopic{TopicID: wire.NoSuchTopic().ID}))
	ask(s, "id beside a name", request(byID, kmsg.MetadataRequestTopic{Topic: &other.Name}))
	ask(s, "id with another name", request(kmsg.MetadataRequestTopic{TopicID: known.ID, Topic: &other.Name}))
	ask(s, "neither", request(kmsg.MetadataRequestTopic{}))
}

func metadataAutoCreation(s *session) {
	req := wire.Metadata(s.name("new"), "no spaces")
	req.AllowAutoTopicCreation = true
	ask(s, "first", req)
	wire.Await(s.t, "the topic", func() bool { return wire.Do(s.Conn, wire.Metadata(s.name("new"))).Topics[0].ErrorCode == 0 })
	ask(s, "once created", req)
}

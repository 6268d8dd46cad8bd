package interop

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func configScenarios() []scenario {
	return []scenario{
		{kmsg.DescribeConfigs, "topic", describeTopicConfigs},
		{kmsg.DescribeConfigs, "broker", describeBrokerConfigs},
	}
}

func withSynonyms(req *kmsg.DescribeConfigsRequest) *kmsg.DescribeConfigsRequest {
	req.IncludeSynonyms = true
	return req
}

func describeTopicConfigs(s *session) {
	const kind = kmsg.ConfigResourceTypeTopic
	name := s.topic("configured", 1, "retention.ms=1234567", "cleanup.policy=compact, delete").Name
	ask(s, "all", wire.DescribeConfigs(kind, name))
	ask(s, "some", wire.DescribeConfigs(kind, name, "retention.ms", "no.such.config"))
	ask(s, "empty list", wire.DescribeConfigs(kind, name, []string{}...))
	ask(s, "synonyms", withSynonyms(wire.DescribeConfigs(kind, name, "cleanup.policy", "retention.ms", "segment.bytes", "segment.ms")))
	ask(s, "unknown topic", wire.DescribeConfigs(kind, s.name("unknown")))
	ask(s, "illegal name", wire.DescribeConfigs(kind, "no spaces"))
	ask(s, "unknown kind", wire.DescribeConfigs(kmsg.ConfigResourceTypeUnknown, name))
}

func describeBrokerConfigs(s *session) {
	const kind = kmsg.ConfigResourceTypeBroker
	ask(s, "defaults", wire.DescribeConfigs(kind, "1",
		"auto.create.topics.enable", "num.partitions", "message.max.bytes", "log.retention.hours", "log.retention.ms",
		"log.segment.bytes", "producer.id.expiration.ms", "socket.request.max.bytes", "fetch.max.bytes"))
	ask(s, "given at start", withSynonyms(wire.DescribeConfigs(kind, "1", "log.retention.check.interval.ms", "node.id")))
	ask(s, "cluster-wide", wire.DescribeConfigs(kind, "", "message.max.bytes"))
	ask(s, "another broker", wire.DescribeConfigs(kind, "7"))
	ask(s, "not a number", wire.DescribeConfigs(kind, "one"))
}

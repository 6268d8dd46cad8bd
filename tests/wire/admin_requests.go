package wire

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// APIVersions returns the first request that a client sends.
func APIVersions() *kmsg.ApiVersionsRequest {
	req := Latest(kmsg.NewPtrApiVersionsRequest())
	req.ClientSoftwareName, req.ClientSoftwareVersion = "wire", "1.0"
	return req
}

// Metadata returns a request for exactly the named topics, which may be none.
// From v4 on it does not allow them to be created.
func Metadata(names ...string) *kmsg.MetadataRequest {
	req := Latest(kmsg.NewPtrMetadataRequest())
	req.Topics = make([]kmsg.MetadataRequestTopic, len(names))
	for i := range names {
		req.Topics[i].Topic = &names[i]
	}
	return req
}

// TopicSpec describes a topic with one replica, and configs given as KEY=VALUE
// or, for a null value, as KEY.
func TopicSpec(name string, partitions int32, configs ...string) kmsg.CreateTopicsRequestTopic {
	spec := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}
	for _, assignment := range configs {
		key, value, hasValue := strings.Cut(assignment, "=")
		config := kmsg.CreateTopicsRequestTopicConfig{Name: key}
		if hasValue {
			config.Value = &value
		}
		spec.Configs = append(spec.Configs, config)
	}
	return spec
}

// CreateTopics returns a request to create the topics.
func CreateTopics(specs ...kmsg.CreateTopicsRequestTopic) *kmsg.CreateTopicsRequest {
	req := Latest(kmsg.NewPtrCreateTopicsRequest())
	req.Topics = specs
	return req
}

// DeleteTopics returns a request to delete topics by name, at any version.
func DeleteTopics(names ...string) *kmsg.DeleteTopicsRequest {
	req := Latest(kmsg.NewPtrDeleteTopicsRequest())
	req.TopicNames = names
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	return req
}

// CreatePartitions returns a request to grow a topic to count partitions.
func CreatePartitions(name string, count int32) *kmsg.CreatePartitionsRequest {
	req := Latest(kmsg.NewPtrCreatePartitionsRequest())
	req.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: count}}
	return req
}

// DescribeConfigs returns a request for the given configs of one resource, or
// for all of them if none is given.
func DescribeConfigs(kind kmsg.ConfigResourceType, name string, configs ...string) *kmsg.DescribeConfigsRequest {
	req := Latest(kmsg.NewPtrDescribeConfigsRequest())
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: configs}}
	return req
}

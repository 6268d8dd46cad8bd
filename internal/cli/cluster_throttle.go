package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/manage"
)

// resourcesPerRequest keeps a request about settings well within a broker's limit.
const resourcesPerRequest = 1000

// throttle limits the copying for moves of the topics. Undo puts back the
// settings that it found, and must be called even if it fails.
func (s *session) throttle(rate uint64, topics []string) (undo func(context.Context) error, err error) {
	var changes, previous []kmsg.IncrementalAlterConfigsRequestResource
	undo = func(ctx context.Context) error {
		if err := s.alterSettings(ctx, previous); err != nil {
			return fmt.Errorf("cannot lift the throttle: %w", err)
		}
		return nil
	}
	nodes, err := s.liveNodes(s.ctx)
	if err != nil {
		return undo, err
	}
	// override sets the leader's and the follower's setting whose names end in a suffix.
	override := func(kind kmsg.ConfigResourceType, described kadm.ResourceConfigs, suffix, value string) error {
		for _, resource := range described {
			if resource.Err != nil {
				return fmt.Errorf("the present settings of %s cannot be read: %w", resource.Name, resource.Err)
			}
			change := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: resource.Name}
			back := change
			for _, name := range []string{"leader" + suffix, "follower" + suffix} {
				change.Configs = append(change.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: &value})
				back.Configs = append(back.Configs, restoring(name, resource.Configs))
			}
			changes, previous = append(changes, change), append(previous, back)
		}
		return nil
	}
	described, err := s.admin.DescribeBrokerConfigs(s.ctx, nodes...)
	err = cmp.Or(err, override(kmsg.ConfigResourceTypeBroker, described, ".replication.throttled.rate", strconv.FormatUint(rate, 10)))
	for some := range slices.Chunk(topics, resourcesPerRequest) { // Kafka throttles only the replicas that a topic names.
		described, failure := s.admin.DescribeTopicConfigs(s.ctx, some...)
		err = cmp.Or(err, failure, override(kmsg.ConfigResourceTypeTopic, described, ".replication.throttled.replicas", "*"))
	}
	if err != nil {
		return undo, err
	}
	return undo, s.alterSettings(s.ctx, changes)
}

// restoring is the change that would put a setting back as it is now.
func restoring(name string, now []kadm.Config) kmsg.IncrementalAlterConfigsRequestResourceConfig {
	for _, c := range now {
		if c.Key == name && (c.Source == kmsg.ConfigSourceDynamicBrokerConfig || c.Source == kmsg.ConfigSourceDynamicTopicConfig) {
			return kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: c.Value}
		}
	}
	return kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete}
}

// alterSettings tries every change, and returns the first failure.
func (s *session) alterSettings(ctx context.Context, changes []kmsg.IncrementalAlterConfigsRequestResource) (failure error) {
	for some := range slices.Chunk(changes, resourcesPerRequest) {
		response, err := (&kmsg.IncrementalAlterConfigsRequest{Resources: some}).RequestWith(ctx, s.client)
		for i := 0; err == nil && i < len(response.Resources); i++ {
			err = manage.RefusedOnWire(response.Resources[i].ErrorCode, response.Resources[i].ErrorMessage)
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/sleep"
)

// Topic describes a topic whose keys are of type K and whose values are of type
// V. Only Name is required.
type Topic[K, V any] struct {
	Name string

	// Partitions, Replicas and Settings are for [Topic.Ensure]. Zero or absent
	// means the cluster's default, or whatever an existing topic has.
	Partitions int32
	Replicas   int16
	Settings   map[string]string

	// Key and Value default by type: [Bytes] for []byte, [String] for string,
	// [Protobuf] for a generated message, and [JSON] for any other.
	Key   Codec[K]
	Value Codec[V]
}

// Ensure creates the topic if it is missing, and returns once it can be used.
// Any number of programs may call it at every start.
//
// An existing topic is given the Settings, and any Partitions that it lacks,
// which changes where keys go. If it has more partitions, or another number of
// Replicas, that is an error and nothing is changed.
func (t Topic[K, V]) Ensure(ctx context.Context, cluster Cluster) error {
	kafka, err := kgo.NewClient(clientOptions(cluster, nil, nil)...)
	if err != nil {
		return err
	}
	defer kafka.Close()
	if err := t.ensure(ctx, kafka); err != nil {
		return fmt.Errorf("ensure topic %q: %w", t.Name, err)
	}
	return nil
}

func (t Topic[K, V]) ensure(ctx context.Context, kafka *kgo.Client) error {
	err := t.create(ctx, kadm.NewClient(kafka))
	existed := errors.Is(err, kerr.TopicAlreadyExists)
	if err != nil && !existed {
		return err
	}
	found, err := awaitTopic(ctx, kafka, t.Name, 1)
	if err != nil || !existed {
		return err
	}
	return t.update(ctx, kafka, found)
}

// create allows for a cluster whose last nodes are only just joining.
func (t Topic[K, V]) create(ctx context.Context, admin *kadm.Client) error {
	const joinPatience = 5 * time.Second
	settings := make(map[string]*string)
	for name, value := range t.Settings {
		settings[name] = &value
	}
	for deadline := time.Now().Add(joinPatience); ; {
		created, err := admin.CreateTopic(ctx, cmp.Or(t.Partitions, -1), cmp.Or(t.Replicas, -1), settings, t.Name)
		if !errors.Is(err, kerr.InvalidReplicationFactor) || time.Now().After(deadline) || sleep.For(ctx, metadataAge) != nil {
			return explained(err, created.ErrMessage)
		}
	}
}

func (t Topic[K, V]) update(ctx context.Context, kafka *kgo.Client, found kadm.TopicDetail) error {
	admin := kadm.NewClient(kafka)
	var changes []kadm.AlterConfig
	for name, value := range t.Settings {
		changes = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &value})
	}
	partitions, replicas := int32(len(found.Partitions)), int16(found.Partitions.NumReplicas())
	switch {
	case t.Partitions != 0 && t.Partitions < partitions:
		return fmt.Errorf("it has %d partitions, and cannot shrink to %d", partitions, t.Partitions)
	case t.Replicas != 0 && t.Replicas != replicas:
		return fmt.Errorf("it has %d replicas, not %d; a reassignment changes that", replicas, t.Replicas)
	}
	if len(changes) > 0 {
		answers, err := admin.AlterTopicConfigs(ctx, changes, t.Name)
		altered, _ := answers.On(t.Name, nil)
		if err := cmp.Or(err, altered.Err); err != nil {
			return explained(err, altered.ErrMessage)
		}
	}
	if t.Partitions <= partitions {
		return nil
	}
	answers, err := admin.UpdatePartitions(ctx, int(t.Partitions), t.Name)
	if err := cmp.Or(err, answers[t.Name].Err); err != nil {
		// Another program may have added them first.
		if now, _ := describeTopic(ctx, kafka, t.Name); len(now.Partitions) < int(t.Partitions) {
			return explained(err, answers[t.Name].ErrMessage)
		}
	}
	_, err = awaitTopic(ctx, kafka, t.Name, int(t.Partitions))
	return err
}

// awaitTopic waits until the news of a change has reached the broker that answers.
func awaitTopic(ctx context.Context, kafka *kgo.Client, name string, partitions int) (kadm.TopicDetail, error) {
	for {
		found, err := describeTopic(ctx, kafka, name)
		if err != nil && !kerr.IsRetriable(err) || len(found.Partitions) >= partitions {
			return found, err
		}
		if err := sleep.For(ctx, metadataAge); err != nil {
			return found, err
		}
	}
}

func describeTopic(ctx context.Context, kafka *kgo.Client, name string) (kadm.TopicDetail, error) {
	metadata, err := kadm.NewClient(kafka).Metadata(kadm.WithAuthorizedOps(ctx), name) // That option bypasses the cache.
	return metadata.Topics[name], cmp.Or(err, metadata.Topics[name].Err)
}

// requireTopics turns a misspelt name into an error, instead of an endless wait.
// It returns how many partitions each topic has.
func requireTopics(ctx context.Context, kafka *kgo.Client, names ...string) (map[string]int32, error) {
	partitions := make(map[string]int32)
	for _, name := range names {
		found, err := describeTopic(ctx, kafka, name)
		if err != nil {
			return nil, fmt.Errorf("topic %q: %w", name, err)
		}
		partitions[name] = int32(len(found.Partitions))
	}
	return partitions, nil
}

// explained adds the broker's own words to an error code.
func explained(err error, message string) error {
	if err == nil || message == "" {
		return err
	}
	return fmt.Errorf("%s (%w)", message, err)
}

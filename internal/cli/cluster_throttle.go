package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/manage"
)

// override is a change to the settings of one broker or topic, for a while.
type override struct {
	describe func(context.Context) (kadm.ResourceConfigs, error)
	alter    func(context.Context, []kadm.AlterConfig) (kadm.AlterConfigsResponses, error)
	// suffix completes the names of the leader's and the follower's setting.
	suffix, value string
}

// throttle limits the copying for moves of the topics. Undo puts back the
// settings that it found, and must be called even if it fails.
func (s *session) throttle(rate uint64, topics []string) (undo func(context.Context) error, err error) {
	brokers, err := s.admin.ListBrokers(s.ctx)
	var overrides []override
	for _, id := range brokers.NodeIDs() {
		overrides = append(overrides, override{
			func(ctx context.Context) (kadm.ResourceConfigs, error) { return s.admin.DescribeBrokerConfigs(ctx, id) },
			func(ctx context.Context, changes []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
				return s.admin.AlterBrokerConfigs(ctx, changes, id)
			}, ".replication.throttled.rate", strconv.FormatUint(rate, 10)})
	}
	for _, topic := range topics { // Kafka throttles only the replicas that a topic names.
		overrides = append(overrides, override{
			func(ctx context.Context) (kadm.ResourceConfigs, error) {
				return s.admin.DescribeTopicConfigs(ctx, topic)
			},
			func(ctx context.Context, changes []kadm.AlterConfig) (kadm.AlterConfigsResponses, error) {
				return s.admin.AlterTopicConfigs(ctx, changes, topic)
			}, ".replication.throttled.replicas", "*"})
	}
	var undos []func(context.Context) error
	for _, o := range overrides {
		if err != nil {
			break
		}
		var previous []kadm.AlterConfig
		if previous, err = o.apply(s.ctx); previous != nil {
			undos = append(undos, func(ctx context.Context) error { return manage.Alteration(o.alter(ctx, previous)) })
		}
	}
	return func(ctx context.Context) (err error) {
		for _, undo := range undos {
			if failure := undo(ctx); failure != nil {
				err = errors.Join(err, fmt.Errorf("cannot lift the throttle: %w", failure))
			}
		}
		return err
	}, err
}

// apply returns the changes that would undo it.
func (o override) apply(ctx context.Context) (previous []kadm.AlterConfig, err error) {
	described, err := o.describe(ctx)
	if err != nil || len(described) == 0 || described[0].Err != nil {
		return nil, cmp.Or(err, errors.New("the present settings cannot be read"))
	}
	var changes []kadm.AlterConfig
	for _, name := range []string{"leader" + o.suffix, "follower" + o.suffix} {
		back := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: name}
		if i := slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool {
			return c.Key == name && (c.Source == kmsg.ConfigSourceDynamicBrokerConfig || c.Source == kmsg.ConfigSourceDynamicTopicConfig)
		}); i >= 0 {
			back.Op, back.Value = kadm.SetConfig, described[0].Configs[i].Value
		}
		changes, previous = append(changes, kadm.AlterConfig{Op: kadm.SetConfig, Name: name, Value: &o.value}), append(previous, back)
	}
	return previous, manage.Alteration(o.alter(ctx, changes))
}

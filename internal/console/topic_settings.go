package console

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/manage"
)

type settingsPage struct {
	Partitions int
	Internal   bool
	// Own settings are set on the topic, and the others Inherited.
	Own, Inherited []pair
}

func (v *visit) settings() (any, error) {
	t, err := v.describeTopic()
	if err != nil {
		return nil, err
	}
	p := settingsPage{Partitions: len(t.Partitions), Internal: t.IsInternal}
	resources, err := v.admin.DescribeTopicConfigs(v.ctx, t.Topic)
	v.tolerate(err)
	for _, resource := range resources {
		v.tolerate(resource.Err)
		slices.SortFunc(resource.Configs, func(a, b kadm.Config) int { return cmp.Compare(a.Key, b.Key) })
		for _, c := range resource.Configs {
			if c.Source == kmsg.ConfigSourceDynamicTopicConfig {
				p.Own = append(p.Own, pair{c.Key, c.MaybeValue()})
			} else {
				p.Inherited = append(p.Inherited, pair{c.Key, c.MaybeValue()})
			}
		}
	}
	return p, nil
}

func (v *visit) setSetting() (string, error) {
	return v.alterSetting(kadm.SetConfig, new(strings.TrimSpace(v.Posted("value"))))
}

func (v *visit) unsetSetting() (string, error) { return v.alterSetting(kadm.DeleteConfig, nil) }

func (v *visit) alterSetting(op kadm.IncrementalOp, value *string) (string, error) {
	change := kadm.AlterConfig{Op: op, Name: strings.TrimSpace(v.Posted("key")), Value: value}
	return v.With("done", "saved"), manage.Alteration(v.admin.AlterTopicConfigs(v.ctx, []kadm.AlterConfig{change}, v.Topic()))
}

func (v *visit) growTopic() (string, error) {
	count, err := v.number("partitions", math.MaxInt32)
	if err != nil {
		return "", err
	}
	results, err := v.admin.UpdatePartitions(v.ctx, int(count), v.Topic())
	result := results[v.Topic()]
	return v.With("done", "saved"), cmp.Or(err, manage.Refused(result.Err, result.ErrMessage))
}

func (v *visit) deleteTopic() (string, error) {
	if strings.TrimSpace(v.Posted("confirm")) != v.Topic() {
		return "", invalid("Nothing was deleted: type the topic's name to confirm.")
	}
	deleted, err := v.admin.DeleteTopic(v.ctx, v.Topic())
	return "/topics?done=deleted", manage.Refused(err, deleted.ErrMessage)
}

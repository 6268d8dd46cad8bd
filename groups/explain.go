package groups

import (
	"encoding/base64"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/assign"
	"github.com/troupe-broker/troupe/groups/internal/records"
)

type fields = map[string]any

// ExplainRecord decodes a record of __consumer_offsets into data that reads well
// as JSON. The value of a tombstone is nil.
func ExplainRecord(rawKey, rawValue []byte) (key, value any, err error) {
	k, known, err := records.ParseKey(rawKey)
	if err != nil || !known {
		return nil, nil, errors.Join(errors.ErrUnsupported, err)
	}
	name, explain := explainer(k.Kind)
	named := fields{"type": name, "group": k.Group}
	if k.Kind == records.KindOffset {
		named["topic"], named["partition"] = k.Topic, k.Partition
	} else if k.Member != "" {
		named["member"] = k.Member
	}
	if rawValue != nil {
		value, err = explain(rawValue)
	}
	return named, value, err
}

func explainer(kind records.Kind) (name string, explain func([]byte) (fields, error)) {
	switch kind {
	case records.KindOffset:
		return "offset", explained(records.ParseOffset, explainOffset)
	case records.KindClassicGroup:
		return "classic_group", explained(records.ParseClassicGroup, explainClassicGroup)
	case records.KindGroupEpoch:
		return "group_epoch", explained(records.ParseEpoch, explainEpoch)
	case records.KindTargetEpoch:
		return "target_epoch", explained(records.ParseEpoch, explainEpoch)
	case records.KindMember:
		return "member", explained(records.ParseMember, explainMember)
	case records.KindTarget:
		return "target_assignment", explained(records.ParseTarget, func(s assign.Set) fields { return fields{"partitions": explainSet(s)} })
	default:
		return "current_assignment", explained(records.ParseAssignment, explainAssignment)
	}
}

func explained[T any](parse func([]byte) (T, error), explain func(T) fields) func([]byte) (fields, error) {
	return func(raw []byte) (fields, error) {
		value, err := parse(raw)
		if err != nil {
			return nil, err
		}
		return explain(value), nil
	}
}

func explainOffset(o records.Offset) fields {
	return fields{"offset": o.Offset, "leader_epoch": o.LeaderEpoch, "metadata": o.Metadata, "commit_timestamp": o.CommittedAt}
}

func explainClassicGroup(g *kmsg.GroupMetadataValue) fields {
	members := []fields{}
	for _, m := range g.Members {
		member := fields{"member": m.MemberID, "instance_id": m.InstanceID, "client_id": m.ClientID, "host": m.ClientHost}
		var assignment kmsg.ConsumerMemberAssignment
		if g.ProtocolType == "consumer" && assignment.ReadFrom(m.Assignment) == nil {
			partitions := make(map[string][]int32)
			for _, topic := range assignment.Topics {
				partitions[topic.Topic] = topic.Partitions
			}
			member["partitions"] = partitions
		}
		members = append(members, member)
	}
	return fields{"protocol_type": g.ProtocolType, "protocol": g.Protocol, "generation": g.Generation, "leader": g.Leader, "members": members}
}

func explainEpoch(e records.Epoch) fields { return fields{"epoch": e.Number} }

func explainMember(m *records.Member) fields {
	return fields{
		"instance_id": m.InstanceID, "rack": m.RackID, "client_id": m.ClientID, "host": m.ClientHost,
		"topics": m.Topics, "regex": m.Regex, "assignor": m.Assignor, "classic": m.Classic != nil,
	}
}

func explainAssignment(a records.Assignment) fields {
	state := map[records.Progress]string{records.Stable: "stable", records.Revoking: "revoking", records.Waiting: "waiting"}
	return fields{"epoch": a.Epoch, "state": state[a.Progress], "partitions": explainSet(a.Assigned), "revoking": explainSet(a.Revoking)}
}

// explainSet writes topic ids as Kafka's tools do.
func explainSet(set assign.Set) map[string][]int32 {
	byTopic := make(map[string][]int32)
	for topic, indexes := range set.ByTopic() {
		byTopic[base64.RawURLEncoding.EncodeToString(topic[:])] = append([]int32(nil), indexes...)
	}
	return byTopic
}

package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
)

// Scope is what a setting belongs to.
type Scope int

// The scopes.
const (
	TopicScope Scope = iota
	BrokerScope
	GroupScope
)

func (s Scope) String() string { return [...]string{"topic", "broker", "group"}[s] }

func (s Scope) rows() []setting {
	switch s {
	case TopicScope:
		return new(Topic).table()
	case GroupScope:
		return new(Group).table()
	default:
		return brokerRows()
	}
}

// Edit is one change to a setting.
type Edit struct {
	Name  string
	Op    kmsg.IncrementalAlterConfigOp `json:",omitempty"`
	Value string                        `json:",omitempty"`
}

// CheckTopic checks the settings of a new topic, and returns them tidied.
func CheckTopic(values Values) (Values, error) {
	var edits []Edit
	for _, name := range slices.Sorted(maps.Keys(values)) {
		edits = append(edits, Edit{Name: name, Value: values[name]})
	}
	return Alter(TopicScope, nil, edits)
}

// Alter returns a copy of values with the edits made, if all of them are valid.
func Alter(scope Scope, values Values, edits []Edit) (Values, error) {
	if len(edits) == 0 {
		return values, nil
	}
	rows, altered := scope.rows(), Values{}
	maps.Copy(altered, values)
	for _, edit := range edits {
		row := find(rows, edit.Name)
		if row == nil && scope == BrokerScope && isKafkaTuning(edit.Name) {
			row = &setting{name: edit.Name, dynamic: true}
		}
		switch {
		case edit.Op == kmsg.IncrementalAlterConfigOpDelete:
			delete(altered, edit.Name)
			continue
		case row == nil:
			return nil, fault.New(kerr.InvalidConfig, "%.100s is not a %s setting that Troupe knows", edit.Name, scope)
		case scope == BrokerScope && !row.dynamic:
			return nil, fault.New(kerr.InvalidRequest, "%s can be set only in a node's configuration", edit.Name)
		}
		value, err := edit.result(row, altered)
		if err != nil {
			return nil, err
		}
		if err := row.parse(edit.Name, value); err != nil {
			return nil, fault.New(kerr.InvalidConfig, "%v", err)
		}
		if altered[edit.Name] = strings.TrimSpace(value); row.kind == kmsg.ConfigTypeList {
			altered[edit.Name] = strings.Join(splitList(value), ",")
		}
	}
	if scope == TopicScope {
		if t := (Layers{}).Topic(altered); t.MinCompactionLagMillis > t.MaxCompactionLagMillis {
			return nil, fault.New(kerr.InvalidConfig, "min.compaction.lag.ms is above max.compaction.lag.ms")
		}
	}
	return altered, nil
}

func (e Edit) result(row *setting, values Values) (string, error) {
	if e.Op == kmsg.IncrementalAlterConfigOpSet {
		return e.Value, nil
	}
	if row.kind != kmsg.ConfigTypeList {
		return "", fault.New(kerr.InvalidConfig, "%s is not a list, so nothing can be added to it or taken from it", e.Name)
	}
	items := splitList(Layers{}.lookup(row, values))
	for _, item := range splitList(e.Value) {
		if e.Op == kmsg.IncrementalAlterConfigOpSubtract {
			items = slices.DeleteFunc(items, func(held string) bool { return held == item })
		} else if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return strings.Join(items, ","), nil
}

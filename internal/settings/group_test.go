package settings

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestGroupBoundsLimitAGroupsOwnSettings(t *testing.T) {
	node, err := ParseNode(Values{"group.consumer.min.session.timeout.ms": "6000"})
	if err != nil || len(node.Unused) > 0 {
		t.Fatalf("got %+v, %v", node, err)
	}
	for edit, want := range map[Edit]error{
		{Name: "consumer.session.timeout.ms", Value: "5999"}:                           kerr.InvalidConfig,
		{Name: "consumer.session.timeout.ms", Value: "6000"}:                           nil,
		{Name: "consumer.session.timeout.ms", Value: "60001"}:                          kerr.InvalidConfig,
		{Name: "consumer.session.timeout.ms", Op: kmsg.IncrementalAlterConfigOpDelete}: nil,
		{Name: "consumer.heartbeat.interval.ms", Value: "4999"}:                        kerr.InvalidConfig,
		{Name: "consumer.heartbeat.interval.ms", Value: "15000"}:                       nil,
	} {
		if err := node.GroupBounds.Check([]Edit{edit}); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", edit, err, want)
		}
	}
}

func TestCrossedGroupBoundsAreRefused(t *testing.T) {
	if _, err := ParseNode(Values{"group.consumer.max.session.timeout.ms": "6000"}); err == nil {
		t.Error("a maximum below the minimum was accepted")
	}
}

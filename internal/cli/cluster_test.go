package cli

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/private"
)

func TestOnlyInTroupeMustVotersBeNodes(t *testing.T) {
	view := clusterView{DescribeClusterResponse: &kmsg.DescribeClusterResponse{Brokers: []kmsg.DescribeClusterResponseBroker{{NodeID: 1}}}}
	if got := view.unregistered([]int32{1, 2}); len(got) > 0 {
		t.Errorf("in Kafka, got %v", got)
	}
	private.Answer(&view.UnknownTags, private.Gossip{Alive: []int32{1}})
	if got := view.unregistered([]int32{1, 2}); !slices.Equal(got, []int32{2}) {
		t.Errorf("in Troupe, got %v", got)
	}
}

package actors

import (
	"strings"
	"testing"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/troupe-broker/troupe/partitions/controller"
)

func TestACommandOfANewerVersionIsNotPassedOver(t *testing.T) {
	apply := func(command string) error {
		entry := &raftpb.Entry{Data: []byte(`{"Node":1,"Session":1,"Sequence":1,"Commands":[` + command + `]}`)}
		_, _, err := applyEntry(controller.NewImage().Edit(), entry)
		return err
	}
	if err := apply(`{"Tier":{}}`); err == nil || !strings.Contains(err.Error(), `upgrade this node: json: unknown field "Tier"`) {
		t.Errorf("got %v", err)
	}
	for _, harmless := range []string{`{}`, `{"ReserveProducerIDs":{"Count":1,"Added":true}}`} {
		if err := apply(harmless); err != nil {
			t.Errorf("%s: %v", harmless, err)
		}
	}
}

package security

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/tests/wire"
)

func setQuota(t *testing.T, node *troupe.Node, rate string, limit float64, entity kadm.ClientQuotaEntity) {
	t.Helper()
	altered, err := owner(t, node).AlterClientQuotas(bounded(t), []kadm.AlterClientQuotaEntry{
		{Entity: entity, Ops: []kadm.AlterClientQuotaOp{{Key: rate, Value: limit, Remove: limit == 0}}},
	})
	must(t, err)
	must(t, altered[0].Err)
}

func TestQuotasSlowOnlyTheirClients(t *testing.T) {
	t.Parallel()
	const rate = 100_000
	node := start(t, securedConfig(t, settings{"allow.everyone.if.no.acl.found": "true"}))
	addUser(t, node, "ann", "password")
	ann, admin := LogIn(t, node.Addr(), "ann", "password"), LogIn(t, node.Addr(), "admin", adminPassword)
	orders := admin.CreateTopic("orders", 1).Partition(0)
	entity := kadm.ClientQuotaEntity{{Type: "user", Name: new("ann")}}
	setQuota(t, node, "producer_byte_rate", rate, entity)
	setQuota(t, node, "consumer_byte_rate", rate, entity)

	// The first second's worth is free, so half as much again costs half a second.
	write := wire.Produce(orders.Write(wire.Values(strings.Repeat("v", rate*3/2))))
	for name, throttle := range []func(*wire.Conn) int32{
		func(c *wire.Conn) int32 { return wire.Do(c, write).ThrottleMillis },
		func(c *wire.Conn) int32 { return wire.Do(c, wire.Fetch(orders.At(0))).ThrottleMillis },
	} {
		began := time.Now()
		if millis := throttle(ann); millis < 500 || millis > 510 {
			t.Fatalf("request %d was throttled for %d ms", name, millis)
		}
		if wire.Do(ann, wire.Metadata()); time.Since(began) < 500*time.Millisecond {
			t.Fatalf("a client that ignored its throttle was served after %v", time.Since(began))
		}
		wire.Expect(t, "another user's throttle", throttle(admin), 0)
	}
	setQuota(t, node, "producer_byte_rate", 0, entity)
	wire.Expect(t, "the throttle without a quota", wire.Do(ann, write).ThrottleMillis, 0)
}

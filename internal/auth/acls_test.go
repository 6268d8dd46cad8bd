package auth

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	topic             = kmsg.ACLResourceTypeTopic
	literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	allow, deny       = kmsg.ACLPermissionTypeAllow, kmsg.ACLPermissionTypeDeny

	read, write, describe, all = kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationAll
)

func TestDecisions(t *testing.T) {
	encoded, err := json.Marshal(NewACLs([]ACL{
		{Pattern{topic, prefixed, "shop."}, "User:ann", "*", all, allow},
		{Pattern{topic, literal, "shop.cards"}, "User:*", "*", read, deny},
		{Pattern{topic, literal, "news"}, "User:*", "10.0.0.0/8", read, allow},
		{Pattern{topic, literal, "news"}, "User:bob", "0:0:0:0:0:0:0:1", write, allow},
		{Pattern{topic, prefixed, "x"}, "User:eve", "*", write, deny},
		{Pattern{topic, literal, "xy"}, "User:eve", "*", write, allow},
		{Pattern{kmsg.ACLResourceTypeGroup, literal, "*"}, "User:ann", "*", all, deny},
	}))
	var acls ACLs
	if err != nil || json.Unmarshal(encoded, &acls) != nil {
		t.Fatal("the ACLs do not survive JSON", err)
	}
	for _, c := range []struct {
		user, host string
		op         kmsg.ACLOperation
		topic      string
		want       Decision
	}{
		{"ann", "10.0.0.1", write, "shop.orders", Allowed},
		{"ann", "10.0.0.1", write, "shop", Unguarded},
		{"bob", "10.0.0.1", write, "shop.orders", NotAllowed},
		{"ann", "10.0.0.1", read, "shop.cards", Denied},
		{"ann", "10.0.0.1", describe, "shop.cards", Allowed},
		{"bob", "10.0.0.1", describe, "news", Allowed},
		{"bob", "11.0.0.1", read, "news", NotAllowed},
		{"bob", "", read, "news", NotAllowed},
		{"bob", "::1", write, "news", Allowed},
		{"eve", "::1", write, "xy", Denied},
	} {
		if got := acls.Decide(&Identity{Principal: UserPrincipal(c.user), Host: c.host}, c.op, topic, c.topic); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
	for user, want := range map[string]bool{"ann": true, "bob": true, "eve": false, "joe": false} {
		if got := acls.AllowsSome(&Identity{Principal: UserPrincipal(user), Host: "::1"}, write, topic); got != want {
			t.Errorf("%s may write somewhere: got %v", user, got)
		}
	}
}

func TestACLsThatCouldNeverMatchAreRefused(t *testing.T) {
	for _, a := range []ACL{
		{Pattern{topic, literal, "orders"}, "ann", "*", read, deny},
		{Pattern{topic, literal, "orders"}, "User:ann", "example.org", read, deny},
		{Pattern{topic, prefixed, ""}, "User:ann", "*", read, deny},
		{Pattern{topic, literal, "\xff"}, "User:ann", "*", read, deny},
		{Pattern{kmsg.ACLResourceTypeCluster, literal, "mine"}, "User:ann", "*", read, deny},
	} {
		if a.Check() == nil {
			t.Errorf("%+v passes", a)
		}
	}
}

func TestASetChangedStepByStepEqualsOneMadeWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() ACL {
		pattern := Pattern{kmsg.ACLResourceTypeTopic, kmsg.ACLResourcePatternTypeLiteral + kmsg.ACLResourcePatternType(random.IntN(2)), "abcd"[random.IntN(4):]}
		return ACL{pattern, UserPrincipal("xyz"[random.IntN(3):]), Wildcard, kmsg.ACLOperationRead, kmsg.ACLPermissionTypeAllow}
	}
	var set ACLs
	model := make(map[ACL]bool)
	for range 500 {
		old, before, a, b := set, fmt.Sprint(set), pick(), pick()
		if random.IntN(2) == 0 {
			set, model[a], model[b] = set.With([]ACL{a, b, a}), true, true
		} else {
			set, _ = set.Without([]Filter{{Kind: a.Kind, Type: a.Type, Name: &a.Name, Operation: a.Operation, Permission: a.Permission}})
			maps.DeleteFunc(model, func(held ACL, _ bool) bool { return held.Pattern == a.Pattern })
		}
		want := slices.SortedFunc(maps.Keys(model), compareACLs)
		if !slices.Equal(set.All(), want) || fmt.Sprint(set) != fmt.Sprint(NewACLs(want)) || fmt.Sprint(old) != before {
			t.Fatalf("%s became %v, want %v, and left %v", before, set, want, old)
		}
	}
}

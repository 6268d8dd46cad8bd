package controller

import (
	"maps"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/fault"
)

// MaxQuotas limits the entities that have quotas.
const MaxQuotas = 100_000

// The rates that can be limited, in bytes per second on each node.
const (
	ProduceRate = "producer_byte_rate"
	FetchRate   = "consumer_byte_rate"
)

// QuotaPart is one half of a QuotaEntity: absent, the default, or a name.
type QuotaPart string

// The parts that have no name.
const (
	Absent  QuotaPart = ""
	Default QuotaPart = "*"
)

// Named is the part for one user or client id.
func Named(name string) QuotaPart { return QuotaPart("=" + name) }

// Name is the inverse of Named, and nil for the other parts.
func (p QuotaPart) Name() *string {
	if name, ok := strings.CutPrefix(string(p), "="); ok {
		return &name
	}
	return nil
}

// QuotaEntity is whom a quota applies to. Names hold no NUL.
type QuotaEntity struct{ User, Client QuotaPart }

// MarshalText implements encoding.TextMarshaler.
func (q QuotaEntity) MarshalText() ([]byte, error) { return []byte(q.User + "\x00" + q.Client), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (q *QuotaEntity) UnmarshalText(text []byte) error {
	user, client, _ := strings.Cut(string(text), "\x00")
	q.User, q.Client = QuotaPart(user), QuotaPart(client)
	return nil
}

// Quota finds a client's limit on a rate, or 0, and the clients that share it.
// The user counts before the client id, and a name before a default. A default
// gives each user or client id a limit of its own.
func (m *Image) Quota(rate, user, client string) (limit int64, shared QuotaEntity) {
	own := QuotaEntity{Named(user), Named(client)}
	for _, u := range [...]QuotaPart{own.User, Default, Absent} {
		for _, c := range [...]QuotaPart{own.Client, Default, Absent} {
			if limit = m.Quotas[QuotaEntity{u, c}][rate]; limit == 0 {
				continue
			} else if u == Absent {
				own.User = Absent
			} else if c == Absent {
				own.Client = Absent
			}
			return limit, own
		}
	}
	return 0, shared
}

// AlterQuota sets limits by the names of their rates. Zero removes one.
type AlterQuota struct {
	Entity QuotaEntity
	Limits map[string]int64
}

func (e *Editor) alterQuota(c *AlterQuota) error {
	limits := make(map[string]int64)
	maps.Copy(limits, e.Quotas[c.Entity])
	maps.Copy(limits, c.Limits)
	maps.DeleteFunc(limits, func(_ string, limit int64) bool { return limit == 0 })
	if len(limits) > 0 && e.Quotas[c.Entity] == nil && len(e.Quotas) >= MaxQuotas {
		return fault.New(kerr.PolicyViolation, "a cluster has quotas for at most %d users and client ids", MaxQuotas)
	}
	put(&e.Quotas, &e.ownsQuotas, c.Entity, limits)
	return nil
}

package frontend

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// The types of entity. Tools ask about addresses too, which have no quotas here.
const (
	userEntity    = "user"
	clientEntity  = "client-id"
	addressEntity = "ip"
)

// partOf points at an entity's part of a type, or is nil if it can have none.
func partOf(entity *controller.QuotaEntity, kind string) *controller.QuotaPart {
	switch kind {
	case userEntity:
		return &entity.User
	case clientEntity:
		return &entity.Client
	}
	return nil
}

func (c *call) describeQuotas(request *kmsg.DescribeClientQuotasRequest) kmsg.Response {
	if err := checkQuotaFilter(request.Components); err != nil {
		return refuse(request, err)
	}
	response, quotas := request.ResponseKind().(*kmsg.DescribeClientQuotasResponse), c.node.Image().Quotas
	response.Entries = []kmsg.DescribeClientQuotasResponseEntry{}
	for _, entity := range slices.SortedFunc(maps.Keys(quotas), func(a, b controller.QuotaEntity) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Client, b.Client))
	}) {
		var entry kmsg.DescribeClientQuotasResponseEntry
		for _, kind := range []string{userEntity, clientEntity} {
			if part := *partOf(&entity, kind); part != controller.Absent {
				entry.Entity = append(entry.Entity, kmsg.DescribeClientQuotasResponseEntryEntity{Type: kind, Name: part.Name()})
			}
		}
		if !selectsQuota(request.Components, entity) || request.Strict && len(entry.Entity) != len(request.Components) {
			continue
		}
		for _, rate := range slices.Sorted(maps.Keys(quotas[entity])) {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: rate, Value: float64(quotas[entity][rate])})
		}
		response.Entries = append(response.Entries, entry)
	}
	return response
}

func checkQuotaFilter(components []kmsg.DescribeClientQuotasRequestComponent) error {
	_, twice := distinct(components, func(c kmsg.DescribeClientQuotasRequestComponent) string { return c.EntityType })
	for _, c := range components {
		switch {
		case twice[c.EntityType]:
			return errNamedTwice(c.EntityType)
		case c.EntityType != userEntity && c.EntityType != clientEntity && c.EntityType != addressEntity:
			return fault.New(kerr.UnsupportedVersion, "entity type %.100q is unknown", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny || (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return fault.New(kerr.InvalidRequest, "a filter matches a name, the default or anything, and only the first has a name")
		}
	}
	return nil
}

func selectsQuota(components []kmsg.DescribeClientQuotasRequestComponent, entity controller.QuotaEntity) bool {
	return !slices.ContainsFunc(components, func(c kmsg.DescribeClientQuotasRequestComponent) bool {
		part := partOf(&entity, c.EntityType)
		return part == nil || *part == controller.Absent || c.MatchType != kmsg.QuotasMatchTypeAny && *part != quotaPart(c.Match)
	})
}

func quotaPart(name *string) controller.QuotaPart {
	if name == nil {
		return controller.Default
	}
	return controller.Named(*name)
}

func (c *call) alterQuotas(request *kmsg.AlterClientQuotasRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.AlterClientQuotasResponse)
	response.Entries = make([]kmsg.AlterClientQuotasResponseEntry, len(request.Entries))
	var ch changes
	for i, entry := range request.Entries {
		entity, entityErr := quotaEntityFrom(entry.Entity)
		limits, limitsErr := quotaLimitsFrom(entry.Ops)
		ch.add(controller.Command{AlterQuota: &controller.AlterQuota{Entity: entity, Limits: limits}}, cmp.Or(entityErr, limitsErr),
			func(result controller.Result) { response.Entries[i] = quotaResult(entry, result.Err) })
	}
	c.apply(&ch, request.ValidateOnly)
	return response
}

func quotaResult(entry kmsg.AlterClientQuotasRequestEntry, err error) kmsg.AlterClientQuotasResponseEntry {
	result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)}
	for _, part := range entry.Entity {
		result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity(part))
	}
	return result
}

func quotaEntityFrom(parts []kmsg.AlterClientQuotasRequestEntryEntity) (entity controller.QuotaEntity, err error) {
	errKinds := fault.New(kerr.InvalidRequest, "a quota is for a user, a client id, or one of each")
	if len(parts) == 0 {
		return entity, errKinds
	}
	for _, asked := range parts {
		part := partOf(&entity, asked.Type)
		if part == nil || *part != controller.Absent {
			return entity, errKinds
		} else if asked.Name != nil && (auth.CheckName("", *asked.Name) != nil || strings.Contains(*asked.Name, "\x00")) {
			return entity, fault.New(kerr.InvalidRequest, "a name must be 1 to %d bytes of text", auth.MaxNameBytes)
		}
		*part = quotaPart(asked.Name)
	}
	return entity, nil
}

func quotaLimitsFrom(ops []kmsg.AlterClientQuotasRequestEntryOp) (map[string]int64, error) {
	limits := make(map[string]int64)
	for _, op := range ops {
		switch _, twice := limits[op.Key]; {
		case twice:
			return nil, errNamedTwice(op.Key)
		case op.Key != controller.ProduceRate && op.Key != controller.FetchRate:
			return nil, fault.New(kerr.InvalidRequest, "Troupe has no quota %.100s, only %s and %s", op.Key, controller.ProduceRate, controller.FetchRate)
		case op.Remove:
			limits[op.Key] = 0
		case op.Value < 1 || op.Value > math.MaxInt64 || op.Value != math.Trunc(op.Value):
			return nil, fault.New(kerr.InvalidRequest, "%s must be a whole number of at least 1", op.Key)
		default:
			limits[op.Key] = int64(min(op.Value, 1<<62))
		}
	}
	return limits, nil
}

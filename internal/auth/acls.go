package auth

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ACLs is a set that never changes, indexed so that a decision takes a few
// lookups however many there are. The zero value is empty.
type ACLs struct {
	sorted    []ACL
	byPattern map[Pattern][]ACL
	// prefixLengths are those that any prefixed pattern has, in rising order.
	prefixLengths []int
}

// NewACLs makes a set of a slice.
func NewACLs(acls []ACL) ACLs { return ACLs{}.With(acls) }

// With returns the set with more ACLs. It sorts and indexes only those.
func (s ACLs) With(more []ACL) ACLs {
	more = slices.Compact(slices.SortedFunc(slices.Values(more), compareACLs))
	merged, rest := slices.Grow([]ACL(nil), len(s.sorted)+len(more)), s.sorted
	for _, a := range more {
		at, present := slices.BinarySearchFunc(rest, a, compareACLs)
		if merged, rest = append(merged, rest[:at]...), rest[at:]; !present {
			merged = append(merged, a)
		}
	}
	return s.reindexed(append(merged, rest...), more)
}

// Without returns the set without the ACLs that match any filter, and those.
func (s ACLs) Without(filters []Filter) (_ ACLs, removed []ACL) {
	var broad []Filter
	byName := make(map[string][]Filter)
	for _, f := range filters {
		if f.Name == nil || f.Type == kmsg.ACLResourcePatternTypeMatch {
			broad = append(broad, f)
		} else {
			byName[*f.Name] = append(byName[*f.Name], f)
		}
	}
	kept := slices.DeleteFunc(slices.Clone(s.sorted), func(a ACL) bool {
		selects := func(f Filter) bool { return f.Matches(a) }
		matches := slices.ContainsFunc(byName[a.Name], selects) || slices.ContainsFunc(broad, selects)
		if matches {
			removed = append(removed, a)
		}
		return matches
	})
	return s.reindexed(kept, removed), removed
}

// reindexed makes a set of ACLs that differ from s's by those changed. Both are sorted.
func (s ACLs) reindexed(sorted, changed []ACL) ACLs {
	next := ACLs{sorted: sorted, byPattern: maps.Clone(s.byPattern)}
	if next.byPattern == nil {
		next.byPattern = make(map[Pattern][]ACL)
	}
	for i, a := range changed {
		if i > 0 && a.Pattern == changed[i-1].Pattern {
			continue
		}
		first, _ := slices.BinarySearchFunc(sorted, ACL{Pattern: a.Pattern}, compareACLs)
		delete(next.byPattern, a.Pattern)
		for end := first; end < len(sorted) && sorted[end].Pattern == a.Pattern; end++ {
			next.byPattern[a.Pattern] = append(next.byPattern[a.Pattern], sorted[end])
		}
	}
	for _, a := range sorted {
		if a.Type == kmsg.ACLResourcePatternTypePrefixed && !slices.Contains(next.prefixLengths, len(a.Name)) {
			next.prefixLengths = append(next.prefixLengths, len(a.Name))
		}
	}
	slices.Sort(next.prefixLengths)
	return next
}

// All lists the set by resource. The caller must not change the slice.
func (s ACLs) All() []ACL { return s.sorted }

// Decision is what a set of ACLs says about an operation.
type Decision int

// The decisions. A later one overrules an earlier.
const (
	// Unguarded means that no ACL, for anyone, covers the resource.
	Unguarded Decision = iota
	NotAllowed
	Allowed
	Denied
)

// Decide applies every ACL that covers a resource.
func (s ACLs) Decide(id *Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) Decision {
	return max(s.decideByPrefix(id, op, kind, name), s.decide(id, op, Pattern{kind, kmsg.ACLResourcePatternTypeLiteral, name}))
}

// decideByPrefix applies the ACLs that cover every name with a prefix.
func (s ACLs) decideByPrefix(id *Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType, prefix string) Decision {
	decision := s.decide(id, op, Pattern{kind, kmsg.ACLResourcePatternTypeLiteral, Wildcard})
	for _, length := range s.prefixLengths {
		if length > len(prefix) {
			break
		}
		decision = max(decision, s.decide(id, op, Pattern{kind, kmsg.ACLResourcePatternTypePrefixed, prefix[:length]}))
	}
	return decision
}

func (s ACLs) decide(id *Identity, op kmsg.ACLOperation, pattern Pattern) (decision Decision) {
	for _, a := range s.byPattern[pattern] {
		switch {
		case !a.decides(op) || !a.concerns(id):
			decision = max(decision, NotAllowed)
		case a.Permission == kmsg.ACLPermissionTypeDeny:
			return Denied
		default:
			decision = Allowed
		}
	}
	return decision
}

// AllowsSome reports whether an operation is allowed on any resource of a kind.
func (s ACLs) AllowsSome(id *Identity, op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	return slices.ContainsFunc(s.sorted, func(a ACL) bool {
		if a.Kind != kind || !a.concerns(id) {
			return false
		} else if a.Type == kmsg.ACLResourcePatternTypePrefixed {
			return s.decideByPrefix(id, op, kind, a.Name) == Allowed
		}
		return s.Decide(id, op, kind, a.Name) == Allowed
	})
}

// MarshalJSON implements json.Marshaler.
func (s ACLs) MarshalJSON() ([]byte, error) { return json.Marshal(s.sorted) }

// UnmarshalJSON implements json.Unmarshaler.
func (s *ACLs) UnmarshalJSON(data []byte) error {
	var acls []ACL
	err := json.Unmarshal(data, &acls)
	*s = NewACLs(acls)
	return err
}

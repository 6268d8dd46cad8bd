package auth

import (
	"encoding/json"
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

// NewACLs makes a set of a slice, which it keeps.
func NewACLs(acls []ACL) ACLs {
	slices.SortFunc(acls, compareACLs)
	s := ACLs{sorted: slices.Compact(acls), byPattern: make(map[Pattern][]ACL)}
	for i, a := range s.sorted {
		s.byPattern[a.Pattern] = s.sorted[i-len(s.byPattern[a.Pattern]) : i+1]
		if a.Type == kmsg.ACLResourcePatternTypePrefixed {
			s.prefixLengths = append(s.prefixLengths, len(a.Name))
		}
	}
	slices.Sort(s.prefixLengths)
	s.prefixLengths = slices.Compact(s.prefixLengths)
	return s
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

package auth

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// ClusterName is the name of the one resource of its kind.
	ClusterName = "kafka-cluster"
	// Wildcard is every host, or as a literal name every resource of a kind.
	Wildcard = "*"
	// MaxNameBytes limits the names of users, principals and resources in ACLs and quotas.
	MaxNameBytes = 1024

	everyone = userPrefix + Wildcard
)

// Pattern names resources of one kind: one by its name, or all with a prefix.
type Pattern struct {
	Kind kmsg.ACLResourceType
	Type kmsg.ACLResourcePatternType
	Name string
}

// ACL allows or denies one operation on some resources.
type ACL struct {
	Pattern
	Principal, Host string
	Operation       kmsg.ACLOperation
	Permission      kmsg.ACLPermissionType
}

// CheckName refuses text that the controller's log could not keep as it is.
func CheckName(what, name string) error {
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) {
		return fmt.Errorf("%s must be 1 to %d bytes of UTF-8", what, MaxNameBytes)
	}
	return nil
}

// Check says why an ACL cannot be stored, if it cannot. It refuses those that could
// never match, since a deny that does nothing is a hole.
func (a ACL) Check() error {
	switch {
	case a.Kind <= kmsg.ACLResourceTypeAny || a.Kind > kmsg.ACLResourceTypeUser:
		return errors.New("the resource's type is unknown")
	case a.Type != kmsg.ACLResourcePatternTypeLiteral && a.Type != kmsg.ACLResourcePatternTypePrefixed:
		return errors.New("the pattern must be literal or prefixed")
	case a.Operation <= kmsg.ACLOperationAny || a.Operation > kmsg.ACLOperationDescribeTokens:
		return errors.New("the operation is unknown")
	case a.Permission != kmsg.ACLPermissionTypeAllow && a.Permission != kmsg.ACLPermissionTypeDeny:
		return errors.New("the permission must be allow or deny")
	case a.Kind == kmsg.ACLResourceTypeCluster && a.Name != ClusterName:
		return fmt.Errorf("the cluster's name must be %s", ClusterName)
	case !strings.Contains(a.Principal, ":"):
		return fmt.Errorf("principal %.100q is not TYPE:NAME, such as User:alice", a.Principal)
	case a.Host != Wildcard && !parseHosts(a.Host).IsValid():
		return fmt.Errorf("host %.100q is not *, an IP address or a CIDR range", a.Host)
	}
	return cmp.Or(CheckName("a resource's name", a.Name), CheckName("a principal", a.Principal))
}

// parseHosts takes a range, or an address as a range of one.
func parseHosts(text string) netip.Prefix {
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen())
	}
	hosts, _ := netip.ParsePrefix(text) // The zero value is invalid, and contains nothing.
	return hosts
}

func (a ACL) concerns(id *Identity) bool {
	return (a.Principal == id.Principal || a.Principal == everyone) &&
		(a.Host == Wildcard || a.Host == id.Host || parseHosts(a.Host).Overlaps(parseHosts(id.Host)))
}

// decides reports whether the ACL settles an operation. Whoever is allowed to use
// a thing may also describe it, but a denial denies only what it names.
func (a ACL) decides(op kmsg.ACLOperation) bool {
	if a.Operation == op || a.Operation == kmsg.ACLOperationAll {
		return true
	} else if a.Permission == kmsg.ACLPermissionTypeDeny {
		return false
	}
	switch a.Operation {
	case kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationDelete, kmsg.ACLOperationAlter:
		return op == kmsg.ACLOperationDescribe
	case kmsg.ACLOperationAlterConfigs:
		return op == kmsg.ACLOperationDescribeConfigs
	default:
		return false
	}
}

func (p Pattern) covers(name string) bool {
	if p.Type == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, p.Name)
	}
	return p.Name == name || p.Name == Wildcard
}

func compareACLs(a, b ACL) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Principal, b.Principal),
		cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation), cmp.Compare(a.Permission, b.Permission))
}

// MaxFilters in one deletion bounds its work, which is to try each on every ACL.
const MaxFilters = 1000

// Filter selects ACLs. A nil field, like the Any of the others, matches all.
type Filter struct {
	Kind                  kmsg.ACLResourceType
	Type                  kmsg.ACLResourcePatternType
	Name, Principal, Host *string
	Operation             kmsg.ACLOperation
	Permission            kmsg.ACLPermissionType
}

// Check refuses a filter that has a value unknown to Troupe.
func (f Filter) Check() error {
	if f.Kind < kmsg.ACLResourceTypeAny || f.Kind > kmsg.ACLResourceTypeUser ||
		f.Type < kmsg.ACLResourcePatternTypeAny || f.Type > kmsg.ACLResourcePatternTypePrefixed ||
		f.Operation < kmsg.ACLOperationAny || f.Operation > kmsg.ACLOperationDescribeTokens ||
		f.Permission < kmsg.ACLPermissionTypeAny || f.Permission > kmsg.ACLPermissionTypeAllow {
		return errors.New("the filter has an unknown resource type, pattern type, operation or permission")
	}
	return nil
}

// Matches reports whether the filter selects an ACL. With the pattern type Match,
// it selects every ACL that bears on the named resource.
func (f Filter) Matches(a ACL) bool {
	is := func(wanted *string, text string) bool { return wanted == nil || *wanted == text }
	named := is(f.Name, a.Name) && (f.Type == kmsg.ACLResourcePatternTypeAny || f.Type == a.Type)
	if f.Type == kmsg.ACLResourcePatternTypeMatch {
		named = f.Name == nil || a.covers(*f.Name)
	}
	return named && is(f.Principal, a.Principal) && is(f.Host, a.Host) &&
		(f.Kind == kmsg.ACLResourceTypeAny || f.Kind == a.Kind) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.Permission == kmsg.ACLPermissionTypeAny || f.Permission == a.Permission)
}

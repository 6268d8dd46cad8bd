package manage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// CheckACL also refuses lists and wildcards that a broker would take as plain
// names, since a deny that does nothing is a hole.
func CheckACL(a auth.ACL) error {
	if err := a.Check(); err != nil {
		return err
	}
	user := auth.UserOf(a.Principal)
	if isSubject := strings.Contains(user, "="); !isSubject && user != auth.Wildcard && strings.ContainsAny(user, ",*") {
		return fmt.Errorf("%q is not one user: give one name, or * alone for everyone", user)
	}
	example := a.Name
	if a.Type == kmsg.ACLResourcePatternTypePrefixed {
		example += "x"
	}
	if a.Kind == kmsg.ACLResourceTypeTopic && example != auth.Wildcard && controller.CheckTopicName(example) != nil {
		return fmt.Errorf("no topic can match %q: give one name, one prefix, or * alone for all", a.Name)
	}
	return nil
}

// ACLs lists those of a principal, or all if it is nil.
func ACLs(ctx context.Context, client kmsg.Requestor, principal *string) (acls []auth.ACL, err error) {
	response, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	for _, r := range response.Resources {
		pattern := auth.Pattern{Kind: r.ResourceType, Type: r.ResourcePatternType, Name: r.ResourceName}
		for _, a := range r.ACLs {
			acls = append(acls, auth.ACL{Pattern: pattern, Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType})
		}
	}
	return acls, RefusedOnWire(response.ErrorCode, response.ErrorMessage)
}

// CreateACLs returns the first failure.
func CreateACLs(ctx context.Context, client kmsg.Requestor, acls ...auth.ACL) error {
	request := kmsg.NewPtrCreateACLsRequest()
	for _, a := range acls {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Type,
			Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	response, err := request.RequestWith(ctx, client)
	for i := 0; err == nil && i < len(response.Results); i++ {
		err = RefusedOnWire(response.Results[i].ErrorCode, response.Results[i].ErrorMessage)
	}
	return err
}

// DeleteACLs names each ACL whole, so that it can match no others.
func DeleteACLs(ctx context.Context, client kmsg.Requestor, acls ...auth.ACL) error {
	for some := range slices.Chunk(acls, auth.MaxFilters) {
		request := kmsg.NewPtrDeleteACLsRequest()
		for _, a := range some {
			request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
				ResourceType: a.Kind, ResourceName: &a.Name, ResourcePatternType: a.Type,
				Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
		}
		response, err := request.RequestWith(ctx, client)
		for i := 0; err == nil && i < len(response.Results); i++ {
			err = RefusedOnWire(response.Results[i].ErrorCode, response.Results[i].ErrorMessage)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

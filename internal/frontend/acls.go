package frontend

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// withACLs refuses a request on a node where ACLs would have no effect.
func withACLs[R kmsg.Request](next func(*call, R) kmsg.Response) func(*call, R) kmsg.Response {
	return func(c *call, request R) kmsg.Response {
		if !c.secured {
			return refuse(request, fault.New(kerr.SecurityDisabled, "ACLs are off, since no listener authenticates its clients"))
		}
		return next(c, request)
	}
}

// invalid makes INVALID_REQUEST of an error, which may be nil.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(kerr.InvalidRequest, "%v", err)
}

func filterFrom(f kmsg.DeleteACLsRequestFilter) auth.Filter {
	return auth.Filter{
		Kind: f.ResourceType, Type: f.ResourcePatternType, Name: f.ResourceName,
		Principal: f.Principal, Host: f.Host, Operation: f.Operation, Permission: f.PermissionType,
	}
}

func (c *call) describeACLs(request *kmsg.DescribeACLsRequest) kmsg.Response {
	filter := auth.Filter{
		Kind: request.ResourceType, Type: request.ResourcePatternType, Name: request.ResourceName,
		Principal: request.Principal, Host: request.Host, Operation: request.Operation, Permission: request.PermissionType,
	}
	if err := filter.Check(); err != nil {
		return refuse(request, invalid(err))
	}
	response := request.ResponseKind().(*kmsg.DescribeACLsResponse)
	var last auth.Pattern
	for _, a := range c.node.Image().ACLs.All() {
		if !filter.Matches(a) {
			continue
		} else if a.Pattern != last {
			last = a.Pattern
			response.Resources = append(response.Resources, kmsg.DescribeACLsResponseResource{ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Type})
		}
		r := &response.Resources[len(response.Resources)-1]
		r.ACLs = append(r.ACLs, kmsg.DescribeACLsResponseResourceACL{Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission})
	}
	return response
}

func (c *call) createACLs(request *kmsg.CreateACLsRequest) kmsg.Response {
	command, failures := new(controller.CreateACLs), make([]error, len(request.Creations))
	for i, asked := range request.Creations {
		acl := auth.ACL{
			Pattern:   auth.Pattern{Kind: asked.ResourceType, Type: asked.ResourcePatternType, Name: asked.ResourceName},
			Principal: asked.Principal, Host: asked.Host, Operation: asked.Operation, Permission: asked.PermissionType,
		}
		if failures[i] = invalid(acl.Check()); failures[i] == nil {
			command.ACLs = append(command.ACLs, acl)
		}
	}
	result := c.administer([]controller.Command{{CreateACLs: command}}, len(command.ACLs) == 0)[0]
	response := request.ResponseKind().(*kmsg.CreateACLsResponse)
	for _, failure := range failures {
		err := cmp.Or(failure, result.Err)
		response.Results = append(response.Results, kmsg.CreateACLsResponseResult{ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)})
	}
	return response
}

func (c *call) deleteACLs(request *kmsg.DeleteACLsRequest) kmsg.Response {
	if len(request.Filters) > auth.MaxFilters {
		return refuse(request, fault.New(kerr.PolicyViolation, "a request has at most %d filters", auth.MaxFilters))
	}
	command := new(controller.DeleteACLs)
	for _, asked := range request.Filters {
		if filter := filterFrom(asked); filter.Check() == nil {
			command.Filters = append(command.Filters, filter)
		}
	}
	deleted := c.administer([]controller.Command{{DeleteACLs: command}}, len(command.Filters) == 0)[0]
	response := request.ResponseKind().(*kmsg.DeleteACLsResponse)
	for _, asked := range request.Filters {
		filter := filterFrom(asked)
		err := cmp.Or(invalid(filter.Check()), deleted.Err)
		result := kmsg.DeleteACLsResponseResult{ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err)}
		for _, a := range deleted.ACLs {
			if filter.Matches(a) {
				result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
					ResourceType: a.Kind, ResourceName: a.Name, ResourcePatternType: a.Type,
					Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
				})
			}
		}
		response.Results = append(response.Results, result)
	}
	return response
}

package frontend

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// These are the group APIs that need more than passing on.

func (c *call) offsetFetch(request *kmsg.OffsetFetchRequest) kmsg.Response {
	if request.Version < 8 {
		return c.askGroup(request.Group, request)
	}
	return askEach(request,
		func(r *kmsg.OffsetFetchRequest) *[]kmsg.OffsetFetchRequestGroup { return &r.Groups },
		func(r *kmsg.OffsetFetchResponse) *[]kmsg.OffsetFetchResponseGroup { return &r.Groups },
		func(g kmsg.OffsetFetchRequestGroup, r kmsg.Request) kmsg.Response { return c.askGroup(g.Group, r) })
}

func (c *call) describeGroups(request *kmsg.DescribeGroupsRequest) kmsg.Response {
	return askEach(request,
		func(r *kmsg.DescribeGroupsRequest) *[]string { return &r.Groups },
		func(r *kmsg.DescribeGroupsResponse) *[]kmsg.DescribeGroupsResponseGroup { return &r.Groups }, c.askGroup)
}

func (c *call) consumerGroupDescribe(request *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	return askEach(request,
		func(r *kmsg.ConsumerGroupDescribeRequest) *[]string { return &r.Groups },
		func(r *kmsg.ConsumerGroupDescribeResponse) *[]kmsg.ConsumerGroupDescribeResponseGroup {
			return &r.Groups
		}, c.askGroup)
}

func (c *call) deleteGroups(request *kmsg.DeleteGroupsRequest) kmsg.Response {
	request.Groups, _ = distinct(request.Groups, func(group string) string { return group })
	return askEach(request,
		func(r *kmsg.DeleteGroupsRequest) *[]string { return &r.Groups },
		func(r *kmsg.DeleteGroupsResponse) *[]kmsg.DeleteGroupsResponseGroup { return &r.Groups }, c.askGroup)
}

func (c *call) listGroups(request *kmsg.ListGroupsRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.ListGroupsResponse)
	err := c.askLocal(controller.OffsetsTopic, request, func(part kmsg.Response) {
		response.Groups = append(response.Groups, part.(*kmsg.ListGroupsResponse).Groups...)
	})
	if err != nil { // A partial list would pass for a whole one.
		return groups.Refuse(request, kerr.CoordinatorLoadInProgress.Code)
	}
	return response
}

func (c *call) txnOffsetCommit(request *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	response, err := c.coordinate(controller.OffsetsTopic, request.Group, request)
	if errors.Is(err, kerr.TransactionAbortable) && request.Version < 4 {
		err = kerr.InvalidTxnState
	}
	if err != nil {
		return groups.Refuse(request, fault.Code(err))
	}
	return response
}

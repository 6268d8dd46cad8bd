package groups

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/assign"
)

// allGroupOperations is what anyone may do to a group, with no authorizer.
const allGroupOperations = 1<<kmsg.ACLOperationRead | 1<<kmsg.ACLOperationDelete | 1<<kmsg.ACLOperationDescribe |
	1<<kmsg.ACLOperationDescribeConfigs | 1<<kmsg.ACLOperationAlterConfigs

func (c *Coordinator) listGroups(req *kmsg.ListGroupsRequest) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ListGroupsResponse)
	wantsState, wantsType := filter(req.StatesFilter), filter(req.TypesFilter)
	for id, g := range inOrder(c.groups) {
		listed := kmsg.ListGroupsResponseGroup{
			Group: id, GroupType: "classic", ProtocolType: g.classic.protocolType, GroupState: string(g.classic.state),
		}
		if g.consumer != nil {
			listed.GroupType, listed.ProtocolType, listed.GroupState = "consumer", consumerProtocolType, g.consumer.state()
		}
		if wantsState(listed.GroupState) && wantsType(listed.GroupType) {
			resp.Groups = append(resp.Groups, listed)
		}
	}
	return resp
}

// filter matches names in any case. With no names, it matches everything.
func filter(names []string) func(string) bool {
	wanted := make(map[string]bool)
	for _, name := range names {
		wanted[strings.ToLower(strings.TrimSpace(name))] = true
	}
	return func(name string) bool { return len(wanted) == 0 || wanted[strings.ToLower(name)] }
}

func (c *Coordinator) deleteGroups(req *kmsg.DeleteGroupsRequest) kmsg.Response {
	return deleteGroupsResponse(req, func(id string) int16 {
		switch g := c.groups[id]; {
		case g == nil:
			return kerr.GroupIDNotFound.Code
		case !g.empty():
			return kerr.NonEmptyGroup.Code
		default:
			c.deleteGroup(g)
			return 0
		}
	})
}

func deleteGroupsResponse(req *kmsg.DeleteGroupsRequest, outcome func(id string) int16) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DeleteGroupsResponse)
	for _, id := range req.Groups {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{Group: id, ErrorCode: outcome(id)})
	}
	return resp
}

func (c *Coordinator) describeGroups(req *kmsg.DescribeGroupsRequest) kmsg.Response {
	return describeGroupsResponse(req, func(id string, described *kmsg.DescribeGroupsResponseGroup) {
		if g := c.groups[id]; g != nil && g.consumer == nil {
			g.classic.describe(described)
		} else {
			described.State = "Dead"
			if req.Version >= 6 {
				described.ErrorCode, described.ErrorMessage = kerr.GroupIDNotFound.Code, new(whyNotFound(id, g, "classic"))
			}
		}
		if req.IncludeAuthorizedOperations && described.ErrorCode == 0 {
			described.AuthorizedOperations = allGroupOperations
		}
	})
}

func describeGroupsResponse(req *kmsg.DescribeGroupsRequest, describe func(string, *kmsg.DescribeGroupsResponseGroup)) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.DescribeGroupsResponse)
	for _, id := range req.Groups {
		described := kmsg.NewDescribeGroupsResponseGroup()
		described.Group = id
		describe(id, &described)
		resp.Groups = append(resp.Groups, described)
	}
	return resp
}

// whyNotFound explains why g, which may be nil, is no group of the wanted type.
func whyNotFound(id string, g *group, wanted string) string {
	if g == nil {
		return fmt.Sprintf("Group %.255s not found.", id)
	}
	return fmt.Sprintf("Group %.255s is not a %s group.", id, wanted)
}

func (cg *classicGroup) describe(described *kmsg.DescribeGroupsResponseGroup) {
	described.State, described.ProtocolType = string(cg.state), cg.protocolType
	if cg.state == stable {
		described.Protocol = cg.protocol
	}
	for id, m := range inOrder(cg.members) {
		member := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: id, InstanceID: m.instanceID, ClientID: m.clientID, ClientHost: m.clientHost, MemberAssignment: m.assignment,
		}
		if cg.state == stable {
			member.ProtocolMetadata = m.metadata(cg.protocol)
		}
		described.Members = append(described.Members, member)
	}
}

func (c *Coordinator) consumerGroupDescribe(req *kmsg.ConsumerGroupDescribeRequest) kmsg.Response {
	return consumerGroupDescribeResponse(req, func(id string, described *kmsg.ConsumerGroupDescribeResponseGroup) {
		switch g := c.groups[id]; {
		case id == "":
			described.ErrorCode = kerr.InvalidGroupID.Code
		case g == nil || g.consumer == nil:
			described.ErrorCode, described.ErrorMessage = kerr.GroupIDNotFound.Code, new(whyNotFound(id, g, "consumer"))
		default:
			c.describeConsumerGroup(g.consumer, described)
			if req.IncludeAuthorizedOperations {
				described.AuthorizedOperations = allGroupOperations
			}
		}
	})
}

func consumerGroupDescribeResponse(
	req *kmsg.ConsumerGroupDescribeRequest, describe func(string, *kmsg.ConsumerGroupDescribeResponseGroup),
) kmsg.Response {
	resp := req.ResponseKind().(*kmsg.ConsumerGroupDescribeResponse)
	resp.Groups = make([]kmsg.ConsumerGroupDescribeResponseGroup, len(req.Groups))
	for i, id := range req.Groups {
		resp.Groups[i].Default()
		resp.Groups[i].Group = id
		describe(id, &resp.Groups[i])
	}
	return resp
}

func (c *Coordinator) describeConsumerGroup(cg *consumerGroup, described *kmsg.ConsumerGroupDescribeResponseGroup) {
	const classicMemberType, consumerMemberType = 0, 1
	described.State, described.AssignorName = cg.state(), cg.assignor()
	described.Epoch, described.AssignmentEpoch = cg.epoch.Number, cg.targetEpoch.Number
	for id, m := range inOrder(cg.members) {
		held := cg.assignments[id]
		member := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID:             id,
			InstanceID:           m.InstanceID,
			RackID:               m.RackID,
			MemberEpoch:          held.Epoch,
			ClientID:             m.ClientID,
			ClientHost:           m.ClientHost,
			SubscribedTopics:     m.Topics,
			SubscribedTopicRegex: new(m.Regex),
			Assignment:           kmsg.Assignment{TopicPartitions: c.withTopicNames(assign.NewSet(slices.Concat(held.Assigned, held.Revoking)))},
			TargetAssignment:     kmsg.Assignment{TopicPartitions: c.withTopicNames(cg.targets[id])},
			MemberType:           consumerMemberType,
		}
		if m.Classic != nil {
			member.MemberType = classicMemberType
		}
		described.Members = append(described.Members, member)
	}
}

// withTopicNames lists partitions by topic name, leaving out deleted topics.
func (c *Coordinator) withTopicNames(set assign.Set) (named []kmsg.AssignmentTopicPartition) {
	for id, partitions := range set.ByTopic() {
		if topic, ok := c.topics.ByID(id); ok {
			named = append(named, kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: partitions})
		}
	}
	slices.SortFunc(named, func(a, b kmsg.AssignmentTopicPartition) int { return strings.Compare(a.Topic, b.Topic) })
	return named
}

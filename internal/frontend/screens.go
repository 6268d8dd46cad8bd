package frontend

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups"
	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/transactions"
)

// Coordinators know nothing of ACLs. These screens keep from them the topics that
// a client may not use, and from the client those that it may not see.

// screen wraps a handler, for the clients that ACLs restrict.
type screen[R kmsg.Request] func(c *call, request R, next func(*call, R) kmsg.Response) kmsg.Response

func screened[R kmsg.Request](s screen[R], next func(*call, R) kmsg.Response) func(*call, R) kmsg.Response {
	return func(c *call, request R) kmsg.Response {
		if c.granted {
			return next(c, request)
		}
		return s(c, request, next)
	}
}

// takeDenied removes the topics that the call's rule denies, and passes each to refuse.
func takeDenied[T any](c *call, topics *[]T, ref func(T) topicRef, refuse func(topic T, code int16)) {
	image := c.node.Image()
	*topics = slices.DeleteFunc(*topics, func(topic T) bool {
		err := c.checkTopic(image, ref(topic))
		if err != nil {
			refuse(topic, fault.Code(err))
		}
		return err != nil
	})
}

func screenOffsetCommit(c *call, request *kmsg.OffsetCommitRequest, next func(*call, *kmsg.OffsetCommitRequest) kmsg.Response) kmsg.Response {
	type topic = kmsg.OffsetCommitRequestTopic
	if err := c.check(onGroup, request.Group); err != nil {
		return groups.Refuse(request, fault.Code(err))
	}
	response := request.ResponseKind().(*kmsg.OffsetCommitResponse)
	add := func(part kmsg.Response) {
		response.Topics = append(response.Topics, part.(*kmsg.OffsetCommitResponse).Topics...)
	}
	takeDenied(c, &request.Topics, func(t topic) topicRef { return topicRef{t.Topic, t.TopicID} }, func(t topic, code int16) {
		add(groups.Refuse(&kmsg.OffsetCommitRequest{Version: request.Version, Topics: []topic{t}}, code))
	})
	if len(request.Topics) > 0 {
		add(next(c, request))
	}
	return response
}

func screenTxnOffsetCommit(c *call, request *kmsg.TxnOffsetCommitRequest, next func(*call, *kmsg.TxnOffsetCommitRequest) kmsg.Response) kmsg.Response {
	type topic = kmsg.TxnOffsetCommitRequestTopic
	if err := cmp.Or(c.check(onTransaction, request.TransactionalID), c.check(onGroup, request.Group)); err != nil {
		return groups.Refuse(request, fault.Code(err))
	}
	response := request.ResponseKind().(*kmsg.TxnOffsetCommitResponse)
	add := func(part kmsg.Response) {
		response.Topics = append(response.Topics, part.(*kmsg.TxnOffsetCommitResponse).Topics...)
	}
	takeDenied(c, &request.Topics, func(t topic) topicRef { return topicRef{t.Topic, t.TopicID} }, func(t topic, code int16) {
		add(groups.Refuse(&kmsg.TxnOffsetCommitRequest{Version: request.Version, Topics: []topic{t}}, code))
	})
	if len(request.Topics) > 0 {
		add(next(c, request))
	}
	return response
}

func screenOffsetDelete(c *call, request *kmsg.OffsetDeleteRequest, next func(*call, *kmsg.OffsetDeleteRequest) kmsg.Response) kmsg.Response {
	type topic = kmsg.OffsetDeleteRequestTopic
	var denied []kmsg.OffsetDeleteResponseTopic
	takeDenied(c, &request.Topics, func(t topic) topicRef { return topicRef{name: t.Topic} }, func(t topic, code int16) {
		refused := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			refused.Partitions = append(refused.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		denied = append(denied, refused)
	})
	response := next(c, request).(*kmsg.OffsetDeleteResponse)
	if response.ErrorCode == 0 {
		response.Topics = append(denied, response.Topics...)
	}
	return response
}

// screenOffsetFetch refuses a topic that was asked for, and otherwise leaves it out.
func screenOffsetFetch(c *call, request *kmsg.OffsetFetchRequest, next func(*call, *kmsg.OffsetFetchRequest) kmsg.Response) kmsg.Response {
	type (
		topic      = kmsg.OffsetFetchResponseTopic
		groupTopic = kmsg.OffsetFetchResponseGroupTopic
	)
	none := func(partition int32, code int16) kmsg.OffsetFetchResponseTopicPartition {
		return kmsg.OffsetFetchResponseTopicPartition{Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: code}
	}
	if request.Version < 8 {
		if err := c.check(onGroup, request.Group); err != nil {
			return groups.Refuse(request, fault.Code(err))
		}
	}
	response := next(c, request).(*kmsg.OffsetFetchResponse)
	var denied []topic
	takeDenied(c, &response.Topics, func(t topic) topicRef { return topicRef{name: t.Topic} }, func(t topic, code int16) {
		for i, p := range t.Partitions {
			t.Partitions[i] = none(p.Partition, code)
		}
		denied = append(denied, t)
	})
	if request.Topics != nil {
		response.Topics = append(response.Topics, denied...)
	}
	for g := range response.Groups {
		var denied []groupTopic
		topics := &response.Groups[g].Topics
		takeDenied(c, topics, func(t groupTopic) topicRef { return topicRef{t.Topic, t.TopicID} }, func(t groupTopic, code int16) {
			for i, p := range t.Partitions {
				t.Partitions[i] = kmsg.OffsetFetchResponseGroupTopicPartition(none(p.Partition, code))
			}
			denied = append(denied, t)
		})
		if request.Groups[g].Topics != nil {
			*topics = append(*topics, denied...)
		}
	}
	return response
}

func screenConsumerHeartbeat(c *call, request *kmsg.ConsumerGroupHeartbeatRequest, next func(*call, *kmsg.ConsumerGroupHeartbeatRequest) kmsg.Response) kmsg.Response {
	err := c.check(onGroup, request.Group)
	for i := 0; err == nil && i < len(request.SubscribedTopicNames); i++ {
		err = c.check(onTopic, request.SubscribedTopicNames[i])
	}
	if err != nil {
		return groups.Refuse(request, fault.Code(err))
	}
	response := next(c, request).(*kmsg.ConsumerGroupHeartbeatResponse)
	if assigned := response.Assignment; assigned != nil { // A regular expression can match any topic.
		image := c.node.Image()
		assigned.Topics = slices.DeleteFunc(slices.Clone(assigned.Topics), func(a kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) bool {
			t := image.Topics[a.TopicID]
			return t != nil && c.hides(onTopic, t.Name)
		})
	}
	return response
}

func screenConsumerDescribe(c *call, request *kmsg.ConsumerGroupDescribeRequest, next func(*call, *kmsg.ConsumerGroupDescribeRequest) kmsg.Response) kmsg.Response {
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return c.hides(onTopic, t.Topic) }
	response := next(c, request).(*kmsg.ConsumerGroupDescribeResponse)
	for i := range response.Groups {
		g := &response.Groups[i]
		g.AuthorizedOperations = c.allowed(g.AuthorizedOperations, onGroup, g.Group)
		if slices.ContainsFunc(g.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
			return slices.ContainsFunc(m.Assignment.TopicPartitions, hidden) || slices.ContainsFunc(m.TargetAssignment.TopicPartitions, hidden)
		}) {
			refused := kmsg.NewConsumerGroupDescribeResponseGroup()
			refused.Group, refused.ErrorCode, refused.ErrorMessage = g.Group, kerr.TopicAuthorizationFailed.Code, new("the group reads a topic that the client may not describe")
			*g = refused
		}
	}
	return response
}

func screenDescribeGroups(c *call, request *kmsg.DescribeGroupsRequest, next func(*call, *kmsg.DescribeGroupsRequest) kmsg.Response) kmsg.Response {
	response := next(c, request).(*kmsg.DescribeGroupsResponse)
	for i, g := range response.Groups {
		response.Groups[i].AuthorizedOperations = c.allowed(g.AuthorizedOperations, onGroup, g.Group)
	}
	return response
}

func screenListGroups(c *call, request *kmsg.ListGroupsRequest, next func(*call, *kmsg.ListGroupsRequest) kmsg.Response) kmsg.Response {
	response := next(c, request).(*kmsg.ListGroupsResponse)
	response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return c.hides(onGroup, g.Group) })
	return response
}

func screenListTransactions(c *call, request *kmsg.ListTransactionsRequest, next func(*call, *kmsg.ListTransactionsRequest) kmsg.Response) kmsg.Response {
	response := next(c, request).(*kmsg.ListTransactionsResponse)
	response.TransactionStates = slices.DeleteFunc(response.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
		return c.hides(onTransaction, t.TransactionalID)
	})
	return response
}

func screenDescribeTransactions(c *call, request *kmsg.DescribeTransactionsRequest, next func(*call, *kmsg.DescribeTransactionsRequest) kmsg.Response) kmsg.Response {
	response := next(c, request).(*kmsg.DescribeTransactionsResponse)
	for i, state := range response.TransactionStates {
		response.TransactionStates[i].Topics = slices.DeleteFunc(state.Topics, func(t kmsg.DescribeTransactionsResponseTransactionStateTopic) bool {
			return c.hides(onTopic, t.Topic)
		})
	}
	return response
}

func screenAddOffsets(c *call, request *kmsg.AddOffsetsToTxnRequest, next func(*call, *kmsg.AddOffsetsToTxnRequest) kmsg.Response) kmsg.Response {
	if err := cmp.Or(c.check(onTransaction, request.TransactionalID), c.check(onGroup, request.Group)); err != nil {
		return transactions.Refuse(request, fault.Code(err))
	}
	return next(c, request)
}

// screenAddPartitions adds all of the partitions or none. The newer versions are for brokers.
func screenAddPartitions(c *call, request *kmsg.AddPartitionsToTxnRequest, next func(*call, *kmsg.AddPartitionsToTxnRequest) kmsg.Response) kmsg.Response {
	if request.Version >= 4 {
		err := c.require(opClusterAction, onCluster, auth.ClusterName)
		if c.granted = err == nil; c.granted {
			return next(c, request)
		}
		return &kmsg.AddPartitionsToTxnResponse{Version: request.Version, ErrorCode: fault.Code(err)}
	} else if err := c.check(onTransaction, request.TransactionalID); err != nil {
		return transactions.Refuse(request, fault.Code(err))
	}
	refusal, denied := transactions.Refuse(request, kerr.OperationNotAttempted.Code).(*kmsg.AddPartitionsToTxnResponse), false
	for _, topic := range refusal.Topics {
		if err := c.check(onTopic, topic.Topic); err != nil {
			denied = true
			for i := range topic.Partitions {
				topic.Partitions[i].ErrorCode = fault.Code(err)
			}
		}
	}
	if denied {
		return refusal
	}
	return next(c, request)
}

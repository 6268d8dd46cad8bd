package frontend

import "github.com/twmb/franz-go/pkg/kmsg"

// route is one API that the server offers.
type route struct {
	key            kmsg.Key
	oldest, newest int16
	// serve sees to the reply. An error closes the connection.
	serve func(*call, kmsg.Request) error
}

// routes feeds dispatch, version checks and the ApiVersions reply, so the three
// cannot disagree. The versions are those of Kafka 4.4.
func routes() []route {
	return []route{
		streamed(kmsg.Produce, 3, 13, (*call).produce),
		streamed(kmsg.Fetch, 4, 18, (*call).fetch),
		handle(kmsg.ListOffsets, 1, 11, (*call).listOffsets),
		handle(kmsg.Metadata, 0, 13, (*call).metadata),
		handle(kmsg.OffsetCommit, 2, 10, toGroup(func(r *kmsg.OffsetCommitRequest) string { return r.Group })),
		handle(kmsg.OffsetFetch, 1, 10, (*call).offsetFetch),
		handle(kmsg.FindCoordinator, 0, 6, (*call).findCoordinator),
		handle(kmsg.JoinGroup, 0, 9, toGroup(func(r *kmsg.JoinGroupRequest) string { return r.Group })),
		handle(kmsg.Heartbeat, 0, 4, toGroup(func(r *kmsg.HeartbeatRequest) string { return r.Group })),
		handle(kmsg.LeaveGroup, 0, 5, toGroup(func(r *kmsg.LeaveGroupRequest) string { return r.Group })),
		handle(kmsg.SyncGroup, 0, 5, toGroup(func(r *kmsg.SyncGroupRequest) string { return r.Group })),
		handle(kmsg.DescribeGroups, 0, 6, (*call).describeGroups),
		handle(kmsg.ListGroups, 0, 5, (*call).listGroups),
		streamed(kmsg.SASLHandshake, 0, 1, (*call).saslHandshake),
		handle(kmsg.ApiVersions, 0, newestAPIVersions, (*call).apiVersions),
		handle(kmsg.CreateTopics, 2, 7, (*call).createTopics),
		handle(kmsg.DeleteTopics, 1, 6, (*call).deleteTopics),
		handle(kmsg.DeleteRecords, 0, 2, (*call).deleteRecords),
		handle(kmsg.InitProducerID, 0, 5, (*call).initProducerID),
		handle(kmsg.OffsetForLeaderEpoch, 2, 4, (*call).offsetForLeaderEpoch),
		handle(kmsg.AddPartitionsToTxn, 0, 5, (*call).addPartitionsToTxn),
		handle(kmsg.AddOffsetsToTxn, 0, 4, toTransaction(func(r *kmsg.AddOffsetsToTxnRequest) string { return r.TransactionalID })),
		handle(kmsg.EndTxn, 0, 5, toTransaction(func(r *kmsg.EndTxnRequest) string { return r.TransactionalID })),
		handle(kmsg.WriteTxnMarkers, 1, 2, (*call).writeTxnMarkers),
		handle(kmsg.TxnOffsetCommit, 0, 6, (*call).txnOffsetCommit),
		handle(kmsg.DescribeConfigs, 1, 4, (*call).describeConfigs),
		handle(kmsg.AlterConfigs, 0, 2, (*call).alterConfigs),
		handle(kmsg.DescribeLogDirs, 1, 5, (*call).describeLogDirs),
		streamed(kmsg.SASLAuthenticate, 0, 2, (*call).saslAuthenticate),
		handle(kmsg.CreatePartitions, 0, 3, (*call).createPartitions),
		handle(kmsg.DeleteGroups, 0, 3, (*call).deleteGroups),
		handle(kmsg.ElectLeaders, 0, 2, (*call).electLeaders),
		handle(kmsg.IncrementalAlterConfigs, 0, 1, (*call).incrementalAlterConfigs),
		handle(kmsg.AlterPartitionAssignments, 0, 1, (*call).alterPartitionReassignments),
		handle(kmsg.ListPartitionReassignments, 0, 0, (*call).listPartitionReassignments),
		handle(kmsg.OffsetDelete, 0, 0, toGroup(func(r *kmsg.OffsetDeleteRequest) string { return r.Group })),
		handle(kmsg.DescribeQuorum, 0, 2, (*call).describeQuorum),
		handle(kmsg.DescribeCluster, 0, 2, (*call).describeCluster),
		handle(kmsg.DescribeProducers, 0, 0, (*call).describeProducers),
		handle(kmsg.UnregisterBroker, 0, 0, (*call).unregisterBroker),
		handle(kmsg.DescribeTransactions, 0, 0, (*call).describeTransactions),
		handle(kmsg.ListTransactions, 0, 2, (*call).listTransactions),
		handle(kmsg.ConsumerGroupHeartbeat, 0, 1, toGroup(func(r *kmsg.ConsumerGroupHeartbeatRequest) string { return r.Group })),
		handle(kmsg.ConsumerGroupDescribe, 0, 1, (*call).consumerGroupDescribe),
		handle(kmsg.ListConfigResources, 0, 1, (*call).listConfigResources),
		handle(kmsg.DescribeTopicPartitions, 0, 0, (*call).describeTopicPartitions),
	}
}

// handle routes to a handler that returns its response.
func handle[R kmsg.Request](key kmsg.Key, oldest, newest int16, respond func(*call, R) kmsg.Response) route {
	return streamed(key, oldest, newest, func(c *call, request R) error { return c.reply(respond(c, request)) })
}

// streamed routes to a handler that sees to the reply itself.
func streamed[R kmsg.Request](key kmsg.Key, oldest, newest int16, serve func(*call, R) error) route {
	return route{key, oldest, newest, func(c *call, request kmsg.Request) error { return serve(c, request.(R)) }}
}

func (s *Server) route(key kmsg.Key) *route {
	for i := range s.routes {
		if s.routes[i].key == key {
			return &s.routes[i]
		}
	}
	return nil
}

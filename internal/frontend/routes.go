package frontend

import "github.com/twmb/franz-go/pkg/kmsg"

// route is one API that the server offers.
type route struct {
	key            kmsg.Key
	oldest, newest int16
	needs          needs
	// serve sees to the reply. An error closes the connection.
	serve func(*call, kmsg.Request) error
}

// routes feeds dispatch, version checks, authorization and the ApiVersions reply,
// so they cannot disagree. The versions are those of Kafka 4.4.
func routes() []route {
	return []route{
		streamed(kmsg.Produce, 3, 13, needs{topic: opWrite, transaction: opWrite}, (*call).produce),
		streamed(kmsg.Fetch, 4, 18, needs{topic: opRead}, (*call).fetch),
		handle(kmsg.ListOffsets, 1, 11, needs{topic: opDescribe}, (*call).listOffsets),
		handle(kmsg.Metadata, 0, 13, needs{topic: opDescribe}, (*call).metadata),
		handle(kmsg.OffsetCommit, 2, 10, needs{group: opRead, topic: opRead},
			screened(screenOffsetCommit, toGroup(func(r *kmsg.OffsetCommitRequest) string { return r.Group }))),
		handle(kmsg.OffsetFetch, 1, 10, needs{group: opDescribe, topic: opDescribe}, screened(screenOffsetFetch, (*call).offsetFetch)),
		handle(kmsg.FindCoordinator, 0, 6, needs{group: opDescribe, transaction: opDescribe}, (*call).findCoordinator),
		handle(kmsg.JoinGroup, 0, 9, needs{group: opRead}, toGroup(func(r *kmsg.JoinGroupRequest) string { return r.Group })),
		handle(kmsg.Heartbeat, 0, 4, needs{group: opRead}, toGroup(func(r *kmsg.HeartbeatRequest) string { return r.Group })),
		handle(kmsg.LeaveGroup, 0, 5, needs{group: opRead}, toGroup(func(r *kmsg.LeaveGroupRequest) string { return r.Group })),
		handle(kmsg.SyncGroup, 0, 5, needs{group: opRead}, toGroup(func(r *kmsg.SyncGroupRequest) string { return r.Group })),
		handle(kmsg.DescribeGroups, 0, 6, needs{group: opDescribe}, screened(screenDescribeGroups, (*call).describeGroups)),
		handle(kmsg.ListGroups, 0, 5, needs{group: opDescribe, instead: opDescribe}, screened(screenListGroups, (*call).listGroups)),
		streamed(kmsg.SASLHandshake, 0, 1, needs{nothing: true}, (*call).saslHandshake),
		handle(kmsg.ApiVersions, 0, newestAPIVersions, needs{nothing: true}, (*call).apiVersions),
		handle(kmsg.CreateTopics, 2, 7, needs{topic: opCreate, instead: opCreate}, (*call).createTopics),
		handle(kmsg.DeleteTopics, 1, 6, needs{topic: opDelete, instead: opDelete}, (*call).deleteTopics),
		handle(kmsg.DeleteRecords, 0, 2, needs{topic: opDelete}, (*call).deleteRecords),
		handle(kmsg.InitProducerID, 0, 5, needs{transaction: opWrite}, (*call).initProducerID),
		handle(kmsg.OffsetForLeaderEpoch, 2, 4, needs{topic: opDescribe, instead: opClusterAction}, (*call).offsetForLeaderEpoch),
		handle(kmsg.AddPartitionsToTxn, 0, 5, needs{transaction: opWrite, topic: opWrite},
			screened(screenAddPartitions, (*call).addPartitionsToTxn)),
		handle(kmsg.AddOffsetsToTxn, 0, 4, needs{transaction: opWrite, group: opRead},
			screened(screenAddOffsets, toTransaction(func(r *kmsg.AddOffsetsToTxnRequest) string { return r.TransactionalID }))),
		handle(kmsg.EndTxn, 0, 5, needs{transaction: opWrite}, toTransaction(func(r *kmsg.EndTxnRequest) string { return r.TransactionalID })),
		handle(kmsg.WriteTxnMarkers, 1, 2, needs{cluster: opAlter, instead: opClusterAction}, (*call).writeTxnMarkers),
		handle(kmsg.TxnOffsetCommit, 0, 6, needs{transaction: opWrite, group: opRead, topic: opRead},
			screened(screenTxnOffsetCommit, (*call).txnOffsetCommit)),
		handle(kmsg.DescribeACLs, 1, 3, needs{cluster: opDescribe}, withACLs((*call).describeACLs)),
		handle(kmsg.CreateACLs, 1, 3, needs{cluster: opAlter}, withACLs((*call).createACLs)),
		handle(kmsg.DeleteACLs, 1, 3, needs{cluster: opAlter}, withACLs((*call).deleteACLs)),
		handle(kmsg.DescribeConfigs, 1, 4, needs{topic: opDescribeConfigs, group: opDescribeConfigs, broker: opDescribeConfigs},
			(*call).describeConfigs),
		handle(kmsg.AlterConfigs, 0, 2, needs{topic: opAlterConfigs, group: opAlterConfigs, broker: opAlterConfigs}, (*call).alterConfigs),
		handle(kmsg.DescribeLogDirs, 1, 5, needs{cluster: opDescribe}, (*call).describeLogDirs),
		streamed(kmsg.SASLAuthenticate, 0, 2, needs{nothing: true}, (*call).saslAuthenticate),
		handle(kmsg.CreatePartitions, 0, 3, needs{topic: opAlter}, (*call).createPartitions),
		handle(kmsg.DeleteGroups, 0, 3, needs{group: opDelete}, (*call).deleteGroups),
		handle(kmsg.ElectLeaders, 0, 2, needs{cluster: opAlter}, (*call).electLeaders),
		handle(kmsg.IncrementalAlterConfigs, 0, 1, needs{topic: opAlterConfigs, group: opAlterConfigs, broker: opAlterConfigs},
			(*call).incrementalAlterConfigs),
		handle(kmsg.AlterPartitionAssignments, 0, 1, needs{cluster: opAlter}, (*call).alterPartitionReassignments),
		handle(kmsg.ListPartitionReassignments, 0, 0, needs{cluster: opDescribe}, (*call).listPartitionReassignments),
		handle(kmsg.OffsetDelete, 0, 0, needs{group: opDelete, topic: opRead},
			screened(screenOffsetDelete, toGroup(func(r *kmsg.OffsetDeleteRequest) string { return r.Group }))),
		handle(kmsg.DescribeClientQuotas, 0, 1, needs{cluster: opDescribeConfigs}, (*call).describeQuotas),
		handle(kmsg.AlterClientQuotas, 0, 1, needs{cluster: opAlterConfigs}, (*call).alterQuotas),
		handle(kmsg.DescribeUserSCRAMCredentials, 0, 0, needs{cluster: opDescribe}, (*call).describeUsers),
		handle(kmsg.AlterUserSCRAMCredentials, 0, 0, needs{cluster: opAlter}, (*call).alterUsers),
		handle(kmsg.DescribeQuorum, 0, 2, needs{cluster: opDescribe}, (*call).describeQuorum),
		handle(kmsg.DescribeCluster, 0, 2, needs{login: true}, (*call).describeCluster),
		handle(kmsg.DescribeProducers, 0, 0, needs{topic: opRead}, (*call).describeProducers),
		handle(kmsg.UnregisterBroker, 0, 0, needs{cluster: opAlter}, (*call).unregisterBroker),
		handle(kmsg.DescribeTransactions, 0, 0, needs{transaction: opDescribe, topic: opDescribe},
			screened(screenDescribeTransactions, (*call).describeTransactions)),
		handle(kmsg.ListTransactions, 0, 2, needs{transaction: opDescribe}, screened(screenListTransactions, (*call).listTransactions)),
		handle(kmsg.ConsumerGroupHeartbeat, 0, 1, needs{group: opRead, topic: opDescribe},
			screened(screenConsumerHeartbeat, toGroup(func(r *kmsg.ConsumerGroupHeartbeatRequest) string { return r.Group }))),
		handle(kmsg.ConsumerGroupDescribe, 0, 1, needs{group: opDescribe, topic: opDescribe},
			screened(screenConsumerDescribe, (*call).consumerGroupDescribe)),
		handle(kmsg.ListConfigResources, 0, 1, needs{cluster: opDescribeConfigs}, (*call).listConfigResources),
		handle(kmsg.DescribeTopicPartitions, 0, 0, needs{topic: opDescribe}, (*call).describeTopicPartitions),
	}
}

// handle routes to a handler that returns its response.
func handle[R kmsg.Request](key kmsg.Key, oldest, newest int16, rule needs, respond func(*call, R) kmsg.Response) route {
	return streamed(key, oldest, newest, rule, func(c *call, request R) error { return c.reply(respond(c, request)) })
}

// streamed routes to a handler that sees to the reply itself.
func streamed[R kmsg.Request](key kmsg.Key, oldest, newest int16, rule needs, serve func(*call, R) error) route {
	return route{key, oldest, newest, rule, func(c *call, request kmsg.Request) error { return serve(c, request.(R)) }}
}

func (s *Server) route(key kmsg.Key) *route {
	for i := range s.routes {
		if s.routes[i].key == key {
			return &s.routes[i]
		}
	}
	return nil
}

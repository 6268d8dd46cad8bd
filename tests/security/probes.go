package security

import (
	"crypto/sha256"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

// Target is what probes ask about. The topic's id is needed only by newer versions.
type Target struct {
	Topic, Group, Transaction string
	TopicID                   [16]byte
}

// Probes has a well-formed request for every API that ACLs guard. Even if they
// are allowed, the target is still there afterwards.
func Probes(t Target) []kmsg.Request {
	return append(append(topicProbes(t), coordinatorProbes(t)...), clusterProbes(t)...)
}

func topicProbes(t Target) []kmsg.Request {
	first := []int32{0}
	resources := []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: t.Topic},
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: t.Group},
		{ResourceType: kmsg.ConfigResourceTypeBroker},
	}
	describe := &kmsg.DescribeConfigsRequest{}
	alter, alterSome := &kmsg.AlterConfigsRequest{ValidateOnly: true}, &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: true}
	for _, r := range resources {
		r.ConfigNames = []string{"retention.ms"}
		describe.Resources = append(describe.Resources, r)
		alter.Resources = append(alter.Resources, kmsg.AlterConfigsRequestResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName})
		alterSome.Resources = append(alterSome.Resources, kmsg.IncrementalAlterConfigsRequestResource{ResourceType: r.ResourceType, ResourceName: r.ResourceName})
	}
	fetch := kmsg.NewPtrFetchRequest()
	fetch.Topics = []kmsg.FetchRequestTopic{{Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.FetchRequestTopicPartition{kmsg.NewFetchRequestTopicPartition()}}}
	return []kmsg.Request{
		describe, alter, alterSome, fetch,
		&kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 30_000, Topics: []kmsg.ProduceRequestTopic{{
			Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: wire.Values("probe").Bytes()}},
		}}},
		&kmsg.ListOffsetsRequest{ReplicaID: -1, TimeoutMillis: 30_000, Topics: []kmsg.ListOffsetsRequestTopic{{
			Topic: t.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{{CurrentLeaderEpoch: -1, Timestamp: -2}},
		}}},
		&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &t.Topic}}, AllowAutoTopicCreation: true, IncludeTopicAuthorizedOperations: true},
		&kmsg.DescribeTopicPartitionsRequest{Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: t.Topic}}, ResponsePartitionLimit: 10},
		&kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: t.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{CurrentLeaderEpoch: -1}},
		}}},
		&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: t.Topic, Partitions: first}}},
		&kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{{Topic: t.Topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{}}}}},
		&kmsg.CreatePartitionsRequest{TimeoutMillis: 30_000, ValidateOnly: true, Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: t.Topic, Count: 2}}},
		&kmsg.CreateTopicsRequest{TimeoutMillis: 30_000, ValidateOnly: true, Topics: []kmsg.CreateTopicsRequestTopic{{Topic: t.Topic + "-new", NumPartitions: 1, ReplicationFactor: 1}}},
		&kmsg.DeleteTopicsRequest{TimeoutMillis: 30_000, TopicNames: []string{t.Topic + "-new"}, Topics: []kmsg.DeleteTopicsRequestTopic{{Topic: new(t.Topic + "-new")}}},
	}
}

func coordinatorProbes(t Target) []kmsg.Request {
	first, group := []int32{0}, []string{t.Group}
	return []kmsg.Request{
		&kmsg.FindCoordinatorRequest{CoordinatorKey: t.Group, CoordinatorKeys: group},
		&kmsg.FindCoordinatorRequest{CoordinatorType: 1, CoordinatorKey: t.Transaction, CoordinatorKeys: []string{t.Transaction}},
		&kmsg.OffsetCommitRequest{Group: t.Group, Generation: -1, RetentionTimeMillis: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{LeaderEpoch: -1}},
		}}},
		&kmsg.OffsetFetchRequest{
			Group: t.Group, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: t.Topic, Partitions: first}},
			Groups: []kmsg.OffsetFetchRequestGroup{{
				Group: t.Group, MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: t.Topic, TopicID: t.TopicID, Partitions: first}},
			}},
		},
		&kmsg.OffsetDeleteRequest{Group: t.Group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: t.Topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}}},
		&kmsg.JoinGroupRequest{Group: t.Group, SessionTimeoutMillis: 1, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}}},
		&kmsg.SyncGroupRequest{Group: t.Group, MemberID: "member", ProtocolType: new("consumer"), Protocol: new("range")},
		&kmsg.HeartbeatRequest{Group: t.Group, MemberID: "member"},
		&kmsg.LeaveGroupRequest{Group: t.Group, MemberID: "member", Members: []kmsg.LeaveGroupRequestMember{{MemberID: "member"}}},
		&kmsg.ConsumerGroupHeartbeatRequest{Group: t.Group, MemberID: "member", MemberEpoch: 7, RebalanceTimeoutMillis: -1, SubscribedTopicNames: []string{t.Topic}},
		&kmsg.DescribeGroupsRequest{Groups: group, IncludeAuthorizedOperations: true},
		&kmsg.ConsumerGroupDescribeRequest{Groups: group},
		&kmsg.DeleteGroupsRequest{Groups: []string{t.Group + "-new"}},
		&kmsg.InitProducerIDRequest{ProducerID: -1, ProducerEpoch: -1},
		&kmsg.InitProducerIDRequest{TransactionalID: &t.Transaction, ProducerID: -1, ProducerEpoch: -1},
		&kmsg.AddPartitionsToTxnRequest{
			TransactionalID: t.Transaction, ProducerID: 1 << 40, Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: t.Topic, Partitions: first}},
			Transactions: []kmsg.AddPartitionsToTxnRequestTransaction{{
				TransactionalID: t.Transaction, ProducerID: 1 << 40, Topics: []kmsg.AddPartitionsToTxnRequestTransactionTopic{{Topic: t.Topic, Partitions: first}},
			}},
		},
		&kmsg.AddOffsetsToTxnRequest{TransactionalID: t.Transaction, ProducerID: 1 << 40, Group: t.Group},
		&kmsg.TxnOffsetCommitRequest{TransactionalID: t.Transaction, ProducerID: 1 << 40, Group: t.Group, Generation: -1, Topics: []kmsg.TxnOffsetCommitRequestTopic{{
			Topic: t.Topic, TopicID: t.TopicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{LeaderEpoch: -1}},
		}}},
		&kmsg.EndTxnRequest{TransactionalID: t.Transaction, ProducerID: 1 << 40},
		&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{t.Transaction}},
	}
}

func clusterProbes(t Target) []kmsg.Request {
	const anyKind, anyType, anyOperation, anyPermission = 1, 1, 1, 1
	first, salted := []int32{0}, sha256.Sum256(nil)
	return []kmsg.Request{
		&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: 1 << 40, Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: t.Topic + "-new", Partitions: first}},
		}}},
		&kmsg.DescribeLogDirsRequest{},
		&kmsg.ListConfigResourcesRequest{},
		&kmsg.UnregisterBrokerRequest{BrokerID: 99},
		&kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}},
		&kmsg.ElectLeadersRequest{TimeoutMillis: 30_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: t.Topic, Partitions: first}}},
		&kmsg.AlterPartitionAssignmentsRequest{TimeoutMillis: 30_000, AllowReplicationFactorChange: true, Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{{
			Topic: t.Topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{}},
		}}},
		&kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 30_000, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: t.Topic, Partitions: first}}},
		&kmsg.DescribeACLsRequest{ResourceType: anyKind, ResourcePatternType: anyType, Operation: anyOperation, PermissionType: anyPermission},
		&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: t.Topic, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:probe", Host: "*", Operation: kmsg.ACLOperationRead, PermissionType: kmsg.ACLPermissionTypeAllow,
		}}},
		&kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
			ResourceType: anyKind, ResourcePatternType: anyType, Principal: new("User:probe"), Operation: anyOperation, PermissionType: anyPermission,
		}}},
		&kmsg.DescribeClientQuotasRequest{},
		&kmsg.AlterClientQuotasRequest{ValidateOnly: true, Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("probe")}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: 1000}},
		}}},
		&kmsg.DescribeUserSCRAMCredentialsRequest{Users: []kmsg.DescribeUserSCRAMCredentialsRequestUser{{Name: "probe"}}},
		&kmsg.AlterUserSCRAMCredentialsRequest{Upsertions: []kmsg.AlterUserSCRAMCredentialsRequestUpsertion{{
			Name: "probe", Mechanism: 1, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: salted[:],
		}}},
	}
}

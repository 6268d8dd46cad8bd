package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// A VersionRange is inclusive at both ends.
type VersionRange struct{ Lowest, Highest int16 }

// All returns each version in the range.
func (r VersionRange) All() []int16 {
	var versions []int16
	for v := r.Lowest; v <= r.Highest; v++ {
		versions = append(versions, v)
	}
	return versions
}

// Served returns the APIs under test and the versions that Kafka 4.4 serves.
func Served() map[kmsg.Key]VersionRange {
	return map[kmsg.Key]VersionRange{
		kmsg.Produce:              {3, 13},
		kmsg.Fetch:                {4, 18},
		kmsg.ListOffsets:          {1, 11},
		kmsg.Metadata:             {0, 13},
		kmsg.ApiVersions:          {0, 5},
		kmsg.CreateTopics:         {2, 7},
		kmsg.DeleteTopics:         {1, 6},
		kmsg.DeleteRecords:        {0, 2},
		kmsg.InitProducerID:       {0, 5},
		kmsg.OffsetForLeaderEpoch: {2, 4},
		kmsg.DescribeConfigs:      {1, 4},
		kmsg.CreatePartitions:     {0, 3},
		kmsg.DescribeCluster:      {0, 2},

		kmsg.OffsetCommit:            {2, 10},
		kmsg.OffsetFetch:             {1, 10},
		kmsg.FindCoordinator:         {0, 6},
		kmsg.JoinGroup:               {0, 9},
		kmsg.Heartbeat:               {0, 4},
		kmsg.LeaveGroup:              {0, 5},
		kmsg.SyncGroup:               {0, 5},
		kmsg.DescribeGroups:          {0, 6},
		kmsg.ListGroups:              {0, 5},
		kmsg.DeleteGroups:            {0, 3},
		kmsg.OffsetDelete:            {0, 0},
		kmsg.ConsumerGroupHeartbeat:  {0, 1},
		kmsg.ConsumerGroupDescribe:   {0, 1},
		kmsg.IncrementalAlterConfigs: {0, 1},

		kmsg.AddPartitionsToTxn:   {0, 5},
		kmsg.AddOffsetsToTxn:      {0, 4},
		kmsg.EndTxn:               {0, 5},
		kmsg.WriteTxnMarkers:      {1, 2},
		kmsg.TxnOffsetCommit:      {0, 6},
		kmsg.DescribeProducers:    {0, 0},
		kmsg.DescribeTransactions: {0, 0},
		kmsg.ListTransactions:     {0, 2},
	}
}

// At sets req's version and returns req.
func At[R kmsg.Request](version int16, req R) R {
	req.SetVersion(version)
	return req
}

// Latest sets req's version to the highest served and returns req. The requests
// that this package builds start out so.
func Latest[R kmsg.Request](req R) R { return At(Served()[kmsg.Key(req.Key())].Highest, req) }

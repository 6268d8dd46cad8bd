package interop

import "regexp"

// A difference is one way in which Troupe departs from Kafka on purpose.
type difference struct {
	why string // For the reader.
	// fields matches "API/version/scenario/step: path".
	fields string
	// If set, only these values of Kafka's and of Troupe's are excused.
	kafka, troupe string
}

// intendedDifferences is the only place where a reply is excused from matching Kafka's.
func intendedDifferences() []difference {
	return []difference{
		{
			why:    "Troupe lists only the APIs and features that it serves",
			fields: `^ApiVersions/.*: (ApiKeys|SupportedFeatures|FinalizedFeatures)\[`, troupe: absent,
		},
		{
			why:    "to old clients, Troupe has no range of features that it could list",
			fields: `^ApiVersions/v3/.*: SupportedFeatures$`,
		},
		{
			why:    "Troupe has one limit on what a batch expands to, and no setting for it",
			fields: `Configs\[max\.decompressed\.message\.bytes\]`, troupe: absent,
		},
		{
			why:    "where an error leaves a list without meaning, Troupe sends null and not an empty one",
			fields: `^(CreateTopics|Fetch)/.*\.(Configs|AbortedTransactions)$`, kafka: "[]", troupe: "null",
		},
		{
			why:    "settings are stored without stray spaces",
			fields: `^CreateTopics/.*/configs/.*= ?[^:]* .*\.Value$`,
		},
		{
			why:    "defaults are given in milliseconds, also where Kafka has them in hours",
			fields: `^DescribeConfigs/.*(Configs\[log\.retention\.(hours|ms)\]\.|Configs\[(node\.id|retention\.ms|segment\.ms)\]\.ConfigSynonyms)`,
		},
		{
			why:    "producer.id.expiration.ms is read when a node starts",
			fields: `^DescribeConfigs/.*Configs\[producer\.id\.expiration\.ms\]\.(ConfigType|ReadOnly)`,
		},
		{
			why:    "Metadata answers for every topic named, by name or by id; Kafka fails or ignores some",
			fields: `^Metadata/(v1[01]/by-id/|.*/by-id/(id beside a name|neither):)`,
		},
		{
			why:    "a topic given twice is answered for under its name",
			fields: `^DeleteTopics/.*/by name and by id: .*TopicID`,
		},
		{
			why:    "a deleted topic's id is unknown, also inside a fetch session",
			fields: `^Fetch/.*/topic deleted: .*ErrorCode`, troupe: "UNKNOWN_TOPIC_ID",
		},
		{
			why:    "a partition's start is also given with errors that Kafka finds before it looks at the log",
			fields: `^(Produce|InitProducerID)/.*/(defects|addressing|topic-rules|transactional)/.*LogStartOffset`, kafka: "-1",
		},
		{
			why:    "a repeated batch has a log append time only on a LogAppendTime topic",
			fields: `^Produce/.*/(recent repeat|transactional/first): .*LogAppendTime`, troupe: "-1",
		},
		{
			why:    "a fetch reads on past the end of a segment",
			fields: `^Produce/.*/sequences/result: .*RecordBatches\[2\]`, kafka: absent,
		},
		{
			why:    "Troupe has no share groups or tiered storage to configure",
			fields: `Configs\[(errors\.deadletterqueue\.|remote\.copy\.)`, troupe: absent,
		},
		{
			why:    "write.caching is Troupe's opt-out from syncing",
			fields: `Configs\[write\.caching\]`, kafka: absent,
		},
		{
			why:    "the default min.insync.replicas follows the replica count; Kafka stores one for the cluster",
			fields: `Configs\[min\.insync\.replicas\]\.Source`,
		},
		{
			why:    "the reply that creates a topic already describes it, which saves the client a retry",
			fields: `^Metadata/.*/auto-creation/(first: Topics\[new\]|once created: .*TopicID)`,
		},
		{
			why:    "records that cannot be decompressed are the client's fault",
			fields: `^Produce/.*/defects/.*ErrorCode`, kafka: "UNKNOWN_SERVER_ERROR", troupe: "INVALID_RECORD",
		},
		{
			why:    "Kafka stores irregular offsets in a plain batch and fails on a compressed one; Troupe refuses and renumbers",
			fields: `^Produce/.*/oddities/irregular `,
		},
		{
			why:    "a second batch that overtook the first would make the first unwritable",
			fields: `^Produce/.*/sequences/not from 0 in a new partition:`,
		},
		{
			why:    "of two batches for one partition, Kafka silently drops the first; Troupe stores both",
			fields: `^Produce/.*/addressing/(after )?partition twice:`,
		},
		{
			why:    "Kafka finds the greatest timestamp among deleted records too",
			fields: `^ListOffsets/.*/timestamp -3: Topics\[emptied\]`, troupe: "-1",
		},
		{
			why:    "a group that has changed lately is told to ask again soon, and so settles sooner",
			fields: `^ConsumerGroupHeartbeat/.*: HeartbeatIntervalMillis`, kafka: "5000",
		},
		{
			why:    "upgrading a live group takes an epoch of its own, which makes every classic member rejoin",
			fields: `^ConsumerGroupHeartbeat/.*/migration/.*(Epoch|Generation)$`, kafka: "2", troupe: "3",
		},
		{
			why:    "the repeat of a stored batch is acknowledged even after its transaction has ended; nothing is written",
			fields: `^Produce/.*/transactional/repeat after the marker:.*(ErrorCode|Offset)$`,
		},
		{
			why:    "a producer is dated by the broker's clock, so that one that imports old records does not expire",
			fields: `^DescribeProducers/.*LastTimestamp`, kafka: "2000", troupe: "today",
		},
	}
}

func dropIntendedDifferences(scenario string, kafka, troupe transcript) {
	for _, d := range intendedDifferences() {
		fields := regexp.MustCompile(d.fields)
		for _, side := range []transcript{kafka, troupe} {
			for path := range side {
				if fields.MatchString(scenario+"/"+path) && kafka.holds(path, d.kafka) && troupe.holds(path, d.troupe) {
					delete(kafka, path)
					delete(troupe, path)
				}
			}
		}
	}
}

func (tr transcript) holds(path, want string) bool {
	value, present := tr[path]
	return want == "" || want == value || want == absent && !present
}

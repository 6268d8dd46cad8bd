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
			fields: `^Metadata/.*/auto-creation/first: Topics\[new\]`,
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

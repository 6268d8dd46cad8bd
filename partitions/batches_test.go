package partitions_test

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/batch"
)

// records describes a batch as a client would send it. Replicas read only its
// header, so the payload need not be records.
type records struct {
	producer      batch.Producer
	sequence      int32
	count         int32
	transactional bool
	payload       []byte
}

func plainRecords(count int32) records {
	return records{producer: batch.Producer{ID: -1, Epoch: -1}, sequence: -1, count: count}
}

func (r records) batch() batch.Batch {
	b := kmsg.RecordBatch{
		Length: int32(batch.HeaderSize - 12 + len(r.payload)), Magic: 2, LastOffsetDelta: r.count - 1, NumRecords: r.count,
		ProducerID: r.producer.ID, ProducerEpoch: r.producer.Epoch, FirstSequence: r.sequence, Records: r.payload,
	}
	if r.transactional {
		b.Attributes = 0x10
	}
	raw := b.AppendTo(nil)
	binary.BigEndian.PutUint32(raw[17:], crc32.Checksum(raw[21:], crc32.MakeTable(crc32.Castagnoli)))
	return raw
}

func plainBatch(count int32) batch.Batch { return plainRecords(count).batch() }

func numbered(producer int64, sequence, count int32) batch.Batch {
	return records{producer: batch.Producer{ID: producer}, sequence: sequence, count: count}.batch()
}

func inTransaction(producer int64, epoch int16, sequence int32) batch.Batch {
	return records{producer: batch.Producer{ID: producer, Epoch: epoch}, sequence: sequence, count: 1, transactional: true}.batch()
}

func marker(producer int64, epoch int16, m batch.Marker) batch.Batch {
	return batch.NewMarker(0, batch.Producer{ID: producer, Epoch: epoch}, m)
}

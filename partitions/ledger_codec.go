package partitions

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const ledgerVersion = 1

// ledgerHeader precedes the four lists, whose items are of fixed size.
type ledgerHeader struct {
	Version                              uint8
	End, Committed, DamagedFrom          int64
	Epochs, Producers, Unstable, Aborted uint32
}

// Encode returns the ledger's stored form, which leaders also send to followers.
func (l *Ledger) Encode() []byte {
	header := ledgerHeader{
		ledgerVersion, l.end, l.committed, l.damagedFrom,
		uint32(len(l.epochs)), uint32(len(l.producers)), uint32(len(l.unstable)), uint32(len(l.aborted)),
	}
	var data []byte
	for _, part := range []any{header, l.epochs, l.Producers(), l.unstable, l.aborted} {
		var err error
		if data, err = binary.Append(data, binary.BigEndian, part); err != nil {
			panic(err) // A type without a fixed size is a bug.
		}
	}
	return data
}

// DecodeLedger is the inverse of Encode.
func DecodeLedger(data []byte) (*Ledger, error) {
	d := listDecoder{data: data}
	headers := decodeList[ledgerHeader](&d, 1)
	if d.err != nil {
		return nil, d.err
	}
	h := headers[0]
	if h.Version != ledgerVersion {
		return nil, fmt.Errorf("producer state is in format %d, not %d", h.Version, ledgerVersion)
	}
	l := NewLedger(h.End)
	l.committed, l.damagedFrom = h.Committed, h.DamagedFrom
	l.epochs = decodeList[EpochStart](&d, h.Epochs)
	for _, p := range decodeList[Producer](&d, h.Producers) {
		p.Count = min(p.Count, maxInFlight)
		l.producers[p.ID] = &p
	}
	l.unstable = decodeList[unstable](&d, h.Unstable)
	l.aborted = decodeList[AbortedTxn](&d, h.Aborted)
	return l, d.err
}

type listDecoder struct {
	data []byte
	err  error
}

func decodeList[T any](d *listDecoder, count uint32) []T {
	var item T
	size := int64(binary.Size(item)) * int64(count)
	if d.err != nil || size > int64(len(d.data)) {
		d.err = errors.New("producer state is cut short")
		return nil
	}
	list := make([]T, count)
	_, d.err = binary.Decode(d.data[:size], binary.BigEndian, list)
	d.data = d.data[size:]
	return list
}

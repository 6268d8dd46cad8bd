package batch

import "slices"

// DeleteHorizon is when compaction may drop the batch's tombstones or its
// marker, if a pass has set that.
func (b Batch) DeleteHorizon() (unixMillis int64, set bool) {
	return b.int64(atBaseTimestamp), b.attributes()&horizonBit != 0
}

// Thin returns b with only the records to keep, and with a delete horizon unless
// that is zero. Offsets, timestamps and sequence numbers stay as they were. If
// nothing changes, it is b itself.
func (c *Codecs) Thin(b Batch, keep func(*Record) bool, horizon func() int64) (Batch, error) {
	thinned := b
	err := c.withPayload(b, func(payload []byte) (err error) {
		var kept []Record
		r := newRecordReader(b, payload)
		for r.next() {
			if keep(&r.Record) {
				kept = append(kept, r.Record)
			}
		}
		newHorizon := horizon()
		if err := r.err(); err != nil || len(kept) == int(b.Count()) && newHorizon == 0 {
			return err
		}

		header, codec := slices.Clone(b[:HeaderSize]), b.Codec()
		if newHorizon != 0 { // It takes the place of the base timestamp, which the records are then relative to.
			header.setInt64(atBaseTimestamp, newHorizon)
			header.setAttributes(header.attributes() | horizonBit)
		}
		if len(kept) == 0 {
			codec = Uncompressed
			header.setAttributes(header.attributes() &^ codecMask)
		}
		var encoded []byte
		maxTimestamp := int64(-1)
		for i := range kept {
			encoded, maxTimestamp = appendRecord(encoded, header, &kept[i]), max(maxTimestamp, kept[i].Timestamp)
		}
		if header.setInt32(atCount, int32(len(kept))); len(kept) > 0 && !b.HasLogAppendTime() {
			header.setInt64(atMaxTimestamp, maxTimestamp)
		}
		if thinned, err = c.compress(header, codec, encoded); err == nil {
			thinned.finish()
		}
		return err
	})
	return thinned, err
}

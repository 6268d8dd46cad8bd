package controller

import "testing"

func TestTheMostSpecificQuotaApplies(t *testing.T) {
	ann, till := Named("ann"), Named("till")
	e := NewImage().Edit()
	// From the weakest up, each overrules those before it.
	for i, c := range []struct{ entity, shared QuotaEntity }{
		{QuotaEntity{Absent, Default}, QuotaEntity{Absent, till}},
		{QuotaEntity{Absent, till}, QuotaEntity{Absent, till}},
		{QuotaEntity{Default, Absent}, QuotaEntity{ann, Absent}},
		{QuotaEntity{Default, Default}, QuotaEntity{ann, till}},
		{QuotaEntity{Default, till}, QuotaEntity{ann, till}},
		{QuotaEntity{ann, Absent}, QuotaEntity{ann, Absent}},
		{QuotaEntity{ann, Default}, QuotaEntity{ann, till}},
		{QuotaEntity{ann, till}, QuotaEntity{ann, till}},
	} {
		e.Do(Command{AlterQuota: &AlterQuota{Entity: c.entity, Limits: map[string]int64{FetchRate: int64(i + 1)}}})
		snapshot, err := e.Encode()
		if err != nil {
			t.Fatal(err)
		}
		image, err := DecodeImage(snapshot)
		if err != nil {
			t.Fatal(err)
		}
		if limit, shared := image.Quota(FetchRate, "ann", "till"); limit != int64(i+1) || shared != c.shared {
			t.Errorf("with %v set: limit %d, shared by %v", c.entity, limit, shared)
		}
	}
}

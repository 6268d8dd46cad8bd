package load

import "testing"

func tallyOf(values ...string) Tally {
	var tally Tally
	for _, value := range values {
		tally.Add([]byte(value))
	}
	return tally
}

func TestTallyNoticesEverythingButOrder(t *testing.T) {
	produced := tallyOf("a", "b")
	produced.Merge(tallyOf("c"))

	if err := tallyOf("c", "a", "b").Verify(produced); err != nil {
		t.Errorf("reordered: %v", err)
	}
	for name, consumed := range map[string]Tally{
		"lost":             tallyOf("a", "b"),
		"doubled":          tallyOf("a", "b", "c", "c"),
		"lost and doubled": tallyOf("a", "b", "b"),
		"altered":          tallyOf("a", "b", "x"),
	} {
		if consumed.Verify(produced) == nil {
			t.Errorf("%s: went unnoticed", name)
		}
	}
}

package filter_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/console/filter"
)

func order() *kgo.Record {
	return &kgo.Record{
		Key: []byte("eu-7"), Value: []byte(`{"total":120.5,"items":[{"sku":"A"},{"sku":"B"}]}`), Partition: 2, Offset: 9,
		Headers: []kgo.RecordHeader{{Key: "content-type", Value: []byte("json")}}, Timestamp: time.UnixMilli(5000),
	}
}

func TestMatches(t *testing.T) {
	for source, want := range map[string]bool{
		`value.total > 100 && key startsWith "eu-"`:         true,
		`value.total > 200`:                                 false,
		`any(value.items, .sku == "B")`:                     true,
		`count(value.items, .sku != "A") == 2`:              false,
		`headers["content-type"] == "json"`:                 true,
		`headers.absent == "json"`:                          false,
		`lower(text) matches 'sku":"a'`:                     true,
		`partition == 2 && offset == 9 && timestamp > 4999`: true,
		`value?.customer?.name == nil`:                      true,
	} {
		f, err := filter.Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := f.Matches(t.Context(), order()); got != want || err != nil {
			t.Errorf("%s gave %v, %v", source, got, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for source, want := range map[string]string{
		`value.total >`:                         "unexpected token",
		`colour == "red"`:                       "unknown name colour",
		`key`:                                   "expected bool",
		`let a = text + text; a == ""`:          "cannot declare",
		`repeat(text, 99999) == ""`:             "cannot use repeat",
		strings.Repeat("1+", 300) + "1 == 2":    "nodes",
		strings.Repeat(" ", filter.MaxLength+1): "at most",
	} {
		if _, err := filter.Compile(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s gave %v, want %q", source, err, want)
		}
	}
}

func TestLoopsEndWithTheirContext(t *testing.T) {
	f, err := filter.Compile(`all(value, all(value, all(value, all(value, # == 1))))`)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := f.Matches(ctx, &kgo.Record{Value: []byte("[" + strings.Repeat("1,", 9999) + "1]")}); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
}

func FuzzFilter(f *testing.F) {
	f.Add(`any(value.items, .sku == key)`, []byte(`{"items":[1,null]}`))
	f.Fuzz(func(t *testing.T, source string, value []byte) {
		compiled, err := filter.Compile(source)
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		if matches, err := compiled.Matches(ctx, &kgo.Record{Value: value}); matches && err != nil {
			t.Fatalf("it both matched and failed: %v", err)
		}
	})
}

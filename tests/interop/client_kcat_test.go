package interop

import (
	"context"
	"fmt"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// kcat takes empty fields for null on input, and prints null as NULL.
func kcat(ctx context.Context, at target, input []string, args ...string) ([]string, error) {
	common := []string{"-b", at.addr, "-t", at.topic, "-p", "0", "-Z"}
	return filter(testbed.Command(ctx, "kcat", append(common, args...)...), input)
}

func kcatWrite(ctx context.Context, to target, codec wire.Codec, records []record) error {
	args := []string{"-P", "-K", "|", "-z", codec.String()}
	for _, h := range records[0].headers {
		args = append(args, "-H", fmt.Sprintf("%s=%s", h.Key, h.Value))
	}
	input := convert(records, func(r record) string { return fmt.Sprintf("%s|%s", r.key, r.value) })
	_, err := kcat(ctx, to, input, args...)
	return err
}

func kcatRead(ctx context.Context, from target, count int) ([]string, error) {
	return kcat(ctx, from, nil, "-C", "-o", "beginning", "-c", fmt.Sprint(count), "-X", "check.crcs=true", "-f", `%k|%s|%h\n`)
}

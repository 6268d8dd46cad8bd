package baseline

import (
	"context"
	"fmt"
	"testing"

	"github.com/troupe-broker/troupe/bench/internal/load"
)

func TestEachBaselineStoresWhatItAcknowledges(t *testing.T) {
	for _, server := range []Server{{Kind: Floor}, {Kind: Floor, Synced: true}, {Kind: JetStream}, {Kind: JetStream, Synced: true}} {
		t.Run(fmt.Sprintf("%s synced=%v", server.Kind, server.Synced), func(t *testing.T) {
			server.Dir = t.TempDir()
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			err := server.Serve(ctx, func(addr string) {
				go func() {
					defer stop()
					if err := produceAndVerify(ctx, server, addr); err != nil {
						t.Error(err)
					}
				}()
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func produceAndVerify(ctx context.Context, server Server, addr string) error {
	client, err := server.Connect(ctx, addr, 3, load.Shape{Producers: 2, RecordBytes: 100, InFlight: 8})
	if err != nil {
		return err
	}
	defer client.Close()
	produced, err := client.Run(ctx, load.Limit{Bytes: 40 * 100})
	if err != nil || produced.Records != 40 {
		return fmt.Errorf("produced %d of 40 records: %w", produced.Records, err)
	}
	if err := client.Verify(ctx); err != nil {
		return err
	}
	client.written.Add([]byte("never sent"))
	if client.Verify(ctx) == nil {
		return fmt.Errorf("%s: a lost record went unnoticed", server.Kind)
	}
	return nil
}

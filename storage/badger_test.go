package storage

import (
	"log"
	"strings"
	"syscall"
	"testing"

	"github.com/dgraph-io/badger/v4/y"
)

func TestBadgersExitIsTrappedAndOtherLinesPass(t *testing.T) {
	var output strings.Builder
	defer log.SetOutput(log.Writer())
	log.SetOutput(TrapExits(&output))
	log.Print("hello")
	err := guarded(func() error {
		y.Check(syscall.EMFILE)
		return nil
	})
	if !isShortage(err) || !strings.HasSuffix(output.String(), "hello\n") {
		t.Errorf("got %v, and the output %q", err, &output)
	}
}

func TestAFileThatMayNotBeOpenedIsNotDamage(t *testing.T) {
	if err := y.Wrapf(syscall.EACCES, "Opening file: %q", "000003.sst"); !isShortage(err) {
		t.Errorf("%v passes for damage", err)
	}
}

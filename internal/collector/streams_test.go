package collector_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/collector"
)

func TestTCPLinesAreInterceptedAndRouted(t *testing.T) {
	r := newRig(t, nil)
	config, err := collector.ParseConfig([]byte("\uFEFF" + strings.ReplaceAll(`
sources:
  - tcp: 0
interceptors:
  - join-lines: '^\s'
  - exclude: secret
  - add: source
  - header: env=a=b
routes:
  - {match: joe, topic: first}
  - {match: d.g, topic: second}
topic: third
`, "\n", "\r\n")))
	r.must(err)
	r.config = config
	c, _ := r.start()
	if address := c.Addrs()[0]; !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("listening on %s", address)
	}
	conn, err := net.Dial("tcp", c.Addrs()[0])
	r.must(err)
	_, err = io.WriteString(conn, "joe's dog\r\na dog\ncat\n secret\nbird\n of joe\nfish\n")
	r.must(err)
	r.expectIn("first", "joe's dog", "bird\n of joe")
	r.expectIn("second", "a dog")
	r.expectIn("third", "fish") // Released by the silence.
	_, err = io.WriteString(conn, "unfinished")
	r.must(errors.Join(err, conn.Close()))
	if got := fmt.Sprintf("%s", r.expectIn("third", "fish", "unfinished")[0].Headers); got != "[{source 127.0.0.1} {env a=b}]" {
		t.Errorf("headers are %s", got)
	}
}

func TestASenderIsHeldBackDuringAnOutage(t *testing.T) {
	r := newRig(t, nil)
	r.config.Sources = []collector.Source{{TCP: "0"}}
	c, _ := r.start()
	conn, err := net.Dial("tcp", c.Addrs()[0])
	r.must(err)
	_, err = io.WriteString(conn, "first\n")
	r.must(err)
	want := []string{"first"}
	r.expect(want...)

	r.cluster.Stop(1)
	for err == nil {
		if len(want) > 2000 {
			t.Fatal("the collector took 128 MB without pushing back")
		}
		line := fmt.Sprint(len(want), strings.Repeat("x", 64<<10))
		r.must(conn.SetWriteDeadline(time.Now().Add(time.Second)))
		var n int
		if n, err = io.WriteString(conn, line+"\n"); n > 0 {
			want = append(want, line[:min(n, len(line))])
		}
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
	r.must(conn.Close())
	r.cluster.Restart(1)
	r.expect(want...)
}

func TestAFailingCommandIsReportedAfterItsLines(t *testing.T) {
	r := newRig(t, nil)
	r.config.Sources = []collector.Source{{Exec: "echo one&& exit 3"}}
	if err := r.tryOnce(); err == nil || !strings.Contains(err.Error(), "exit status 3") {
		t.Errorf("got %v", err)
	}
	r.expect("one")
}

package collector_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/collector"
	"github.com/troupe-broker/troupe/troupetest"
)

func TestRotation(t *testing.T) {
	t.Parallel()
	copyAndTruncate := func(r *rig, to string) { r.copy("app.log", to); r.truncate("app.log") }
	rotations := map[string]func(*rig){
		"rename":         func(r *rig) { r.log("app.log", 5); r.rename("app.log", "app.log.1") },
		"late-writer":    func(r *rig) { r.rename("app.log", "app.log.1"); r.write("app.log", ""); r.log("app.log.1", 5) },
		"subdirectory":   func(r *rig) { r.log("app.log", 5); r.rename("app.log", "old/first") },
		"next-directory": func(r *rig) { r.log("app.log", 5); r.rename("app.log", "../archive/first") },
		"rename-twice": func(r *rig) {
			r.log("app.log", 5)
			r.rename("app.log", "app.log.1")
			r.log("app.log", 5)
			r.rename("app.log.1", "app.log.2")
			r.rename("app.log", "app.log.1")
		},
		"rename-twice-keeping-extension": func(r *rig) {
			r.log("app.log", 5)
			r.rename("app.log", "app-1.log")
			r.log("app.log", 5)
			r.rename("app.log", "app-2.log")
		},
		"copy-truncate-keeping-extension": func(r *rig) { r.log("app.log", 5); copyAndTruncate(r, "app-20270102.log") },
		"no-last-newline": func(r *rig) {
			r.write("app.log", "cut short")
			r.written = append(r.written, "cut short")
			r.rename("app.log", "app.log.1")
		},
		"truncate":      func(r *rig) { r.truncate("app.log") },
		"delete":        func(r *rig) { r.must(os.Remove(r.path("app.log"))) },
		"copy-truncate": func(r *rig) { r.log("app.log", 5); copyAndTruncate(r, "app.log.1") },
		"copy-truncate-twice": func(r *rig) {
			r.log("app.log", 5)
			copyAndTruncate(r, "app.log.1")
			r.log("app.log", 5)
			r.rename("app.log.1", "app.log.2")
			copyAndTruncate(r, "app.log.1")
		},
	}
	cluster := troupetest.Start(t)
	for name, rotate := range rotations {
		for width, glob := range map[string]string{"narrow": "app.log", "wide": "app*"} {
			t.Run(name+"-"+width+"-stopped", func(t *testing.T) {
				r := newRig(t, cluster)
				r.tail(glob)
				r.log("app.log", 100)
				r.once()
				rotate(r)
				r.log("app.log", 200) // It grows past the old position.
				r.once()
				r.once()
				r.expectLogged()
			})
			t.Run(name+"-"+width+"-running", func(t *testing.T) {
				r := newRig(t, cluster)
				r.tail(glob)
				r.log("app.log", 100)
				_, stop := r.start()
				r.expectLogged()
				rotate(r)
				r.log("app.log", 200)
				r.expectLogged()
				stop()
				r.once()
				r.expectLogged()
			})
		}
	}
	t.Run("empty-then-copied", func(t *testing.T) {
		r := newRig(t, cluster)
		r.write("app.log", "")
		r.once()
		r.log("app.log", 5)
		copyAndTruncate(r, "app.log.1")
		r.log("app.log", 5)
		r.once()
		r.once()
		r.expectLogged()
	})
	t.Run("short-copy-then-a-line", func(t *testing.T) {
		r := newRig(t, cluster)
		r.tail("app.log*")
		r.log("app.log", 1)
		r.start()
		r.expectLogged()
		r.copy("app.log", "app.log.1")
		r.log("app.log", 1)
		r.expectLogged()
		r.truncate("app.log")
		r.log("app.log", 1)
		r.expectLogged()
	})
	for _, name := range []string{"rename-twice", "copy-truncate-twice"} {
		t.Run(name+"-behind-a-link", func(t *testing.T) {
			r := newRig(t, cluster)
			link := filepath.Join(t.TempDir(), "container.log")
			r.must(os.Symlink(r.path("app.log"), link))
			r.config.Sources = []collector.Source{{Tail: link}}
			r.log("app.log", 100)
			r.once()
			rotations[name](r)
			r.log("app.log", 200)
			r.once()
			r.once()
			r.expectLogged()
		})
	}
	t.Run("read-between-copy-and-truncation", func(t *testing.T) {
		r := newRig(t, cluster)
		r.tail("app.log*")
		r.log("app.log", 100)
		r.once()
		r.copy("app.log", "app.log.1")
		r.log("app.log", 5)
		r.once()
		r.truncate("app.log")
		r.log("app.log", 5)
		r.once()
		r.expectLogged()
	})
}

func TestLinesOfFiles(t *testing.T) {
	t.Parallel()
	cluster := troupetest.Start(t)
	t.Run("bytes", func(t *testing.T) {
		r := newRig(t, cluster)
		r.write("a.log", "\uFEFFone\r\n\r\n\xff\x00\xfe\nhalf")
		r.once()
		r.expect("one", "", "\xff\x00\xfe")
		r.write("a.log", " done\r\n")
		r.once()
		r.expect("one", "", "\xff\x00\xfe", "half done")
	})
	t.Run("warnings", func(t *testing.T) {
		r := newRig(t, cluster)
		var log strings.Builder
		r.around.Logger = slog.New(slog.NewTextHandler(&log, nil))
		r.once()
		r.write("a.log", "one\nhalf")
		r.once()
		for _, want := range []string{"no file matches", "until it has a line end", "bytes=4"} {
			if strings.Count(log.String(), want) != 1 {
				t.Errorf("want %q once in:\n%s", want, &log)
			}
		}
	})
	t.Run("identical-files", func(t *testing.T) {
		r := newRig(t, cluster)
		r.write("a.log", "same\n")
		r.once()
		r.write("b.log", "same\n")
		r.must(os.Link(r.path("a.log"), r.path("link.log")))
		r.once()
		r.expect("same", "same")
	})
	t.Run("changed-glob", func(t *testing.T) {
		r := newRig(t, cluster)
		r.write("a.log", "a1\n")
		r.once()
		r.tail("b.*")
		r.write("a.log", "a2\n")
		r.write("b.log", "b1\n")
		r.once()
		r.tail("*")
		r.once()
		r.expect("a1", "b1", "a2")
	})
	t.Run("overlong-line-across-a-restart", func(t *testing.T) {
		r := newRig(t, cluster)
		r.createTopic(3, "1000")
		r.config.Routes = []collector.Route{{Match: "^x", Topic: "elsewhere"}}
		long := "start" + strings.Repeat("x", 4000)
		r.write("a.log", long[:2000])
		r.once()
		r.write("a.log", long[2000:]+"\nafter\n")
		r.once()
		var rebuilt strings.Builder
		for _, record := range r.read(r.config.Topic, 6) {
			if rebuilt.Write(record.Value); len(record.Headers) == 0 {
				rebuilt.WriteString("\n")
			}
		}
		if rebuilt.String() != long+"\nafter\n" {
			t.Errorf("the pieces make %q", rebuilt.String())
		}
	})
	t.Run("join-across-a-restart", func(t *testing.T) {
		r := newRig(t, cluster)
		r.config.Interceptors = []collector.Interceptor{{JoinLines: `^\s`}, {Exclude: "DEBUG"}}
		r.write("a.log", "DEBUG a\n b\nfirst\npanic\n at x\n at y\n")
		_, stop := r.start()
		r.read(r.config.Topic, 1)
		stop()
		r.start()
		r.expect("first", "panic\n at x\n at y")
	})
	t.Run("state-directory-in-use", func(t *testing.T) {
		r := newRig(t, cluster)
		r.start()
		if err := r.tryOnce(); err == nil || !strings.Contains(err.Error(), "another collector") {
			t.Errorf("a second collector gave %v", err)
		}
	})
}

func TestFilesOutlastAnOutage(t *testing.T) {
	r := newRig(t, nil)
	r.log("app.log", 1000)
	r.start()
	r.expectLogged()
	r.cluster.Stop(1)
	for generation := range 3 {
		r.log("app.log", 1000)
		r.rename("app.log", fmt.Sprint("app.log-", generation))
	}
	r.log("app.log", 1000)
	r.cluster.Restart(1)
	r.expectLogged()
}

// garblingConn turns replies to EndTxn into a failure that the client does not
// retry, whether or not it lets the request through.
type garblingConn struct {
	net.Conn
	left    *atomic.Int32
	garbled atomic.Bool
}

func (c *garblingConn) Write(request []byte) (int, error) {
	if len(request) > 6 && kmsg.Key(request[5]) == kmsg.EndTxn {
		// Every other one is let be, so that reconnecting succeeds.
		if n := c.left.Add(-1); n >= 0 && n%2 == 0 {
			if c.garbled.Store(true); n%4 == 0 {
				return 0, fmt.Errorf("request %d is lost", n)
			}
		}
	}
	return c.Conn.Write(request)
}

func (c *garblingConn) Read(reply []byte) (int, error) {
	n, err := c.Conn.Read(reply)
	if c.garbled.Load() {
		return 0, fmt.Errorf("a reply of %d bytes is lost", n)
	}
	return n, err
}

func TestCommitsOfUnknownOutcomeAreSettled(t *testing.T) {
	r := newRig(t, nil)
	var left atomic.Int32
	left.Store(16)
	r.around.ClientOptions = append(slices.Clone(r.around.ClientOptions), kgo.RequestRetries(0),
		kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &garblingConn{Conn: conn, left: &left}, err
		}))
	_, stop := r.start()
	for left.Load() >= 0 {
		r.log("app.log", 1+rand.N(100))
		r.expectLogged()
	}
	stop()
	r.once()
	r.expectLogged()
}

func TestTwinsWithOneIDDoubleNothing(t *testing.T) {
	r := newRig(t, nil)
	for range 2 {
		r.config.StateDir = t.TempDir()
		r.must(os.WriteFile(r.config.StateDir+"/id", []byte("twin\r\n"), 0o600))
		_, _ = r.start()
		for range 3 {
			r.log("app.log", 50)
			r.expectLogged()
		}
	}
}

// Package console is the web console that every node serves for its whole cluster.
//
// Pages are rendered here, from Kafka's own APIs, through a client that acts as
// the visitor, so ACLs apply by themselves. What those APIs lack comes from the
// nodes' reports, and is shown only to a visitor who may describe its subject.
package console

import (
	"embed"
	"html/template"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"time"

	limit "golang.org/x/time/rate"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/console/monitor"
)

const (
	maxFormBytes = 4 << 20
	// maxScans is how many searches and live tails may run at once.
	maxScans = 8
	policy   = "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)

//go:embed templates static
var files embed.FS

// Console is an http.Handler.
type Console struct {
	node    *troupe.Node
	monitor *monitor.Monitor
	// loopback is set if only this machine can connect.
	loopback bool

	handler   http.Handler
	templates func() *template.Template
	sessions  sessions
	scans     chan struct{}
	// refusals keeps failed logins, which anyone can cause, from flooding the log.
	refusals limit.Sometimes
}

// New returns the console for a server that listens on the given address.
func New(node *troupe.Node, m *monitor.Monitor, address net.Addr) *Console {
	c := &Console{
		node: node, monitor: m, loopback: isLoopback(address.String()), scans: make(chan struct{}, maxScans),
		refusals: limit.Sometimes{Interval: time.Second},
		// Most nodes are never visited, and need not pay for the parsing.
		templates: sync.OnceValue(func() *template.Template {
			return template.Must(template.New("").Funcs(formats()).ParseFS(files, "templates/*.html"))
		}),
	}
	mux := http.NewServeMux()
	for pattern, p := range pages() {
		mux.Handle(pattern, c.visited(p.serve))
	}
	mux.Handle("GET /topics/{topic}/messages/stream", c.visited((*visit).streamMessages))
	mux.Handle("GET /topics/{topic}/messages/value", c.visited((*visit).downloadValue))
	mux.HandleFunc("/login", c.login)
	mux.HandleFunc("POST /logout", c.logout)
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	c.handler = c.CheckHost(http.NewCrossOriginProtection().Handler(mux))
	return c
}

// pages is every page, with the forms that post to it.
func pages() map[string]page {
	return map[string]page{
		"/{$}":                     {"overview", (*visit).overview, nil},
		"/topics":                  {"topics", (*visit).topics, actions{"create": (*visit).createTopic}},
		"/topics/{topic}":          {"topic", (*visit).topic, nil},
		"/topics/{topic}/messages": {"messages", (*visit).messages, actions{"produce": (*visit).produce}},
		"/topics/{topic}/settings": {"settings", (*visit).settings, actions{
			"set": (*visit).setSetting, "unset": (*visit).unsetSetting, "grow": (*visit).growTopic, "delete": (*visit).deleteTopic,
		}},
		"/topics/{topic}/partitions/{partition}": {"partition", (*visit).partition, nil},
		"/groups":                                {"groups", (*visit).groups, nil},
		// A group's name may be anything, even "..", so it cannot be part of a path.
		"/group":        {"group", (*visit).group, actions{"reset": (*visit).resetOffsets, "delete": (*visit).deleteGroup}},
		"/transactions": {"transactions", (*visit).transactions, nil},
		"/access": {"access", (*visit).access, actions{
			"set-user": (*visit).setUser, "delete-user": (*visit).deleteUser, "add-acl": (*visit).addACL, "delete-acl": (*visit).deleteACL,
		}},
		"/actors": {"actors", (*visit).actors, nil},
		"/":       {"", func(*visit) (any, error) { return nil, missing("There is no such page.") }, nil},
	}
}

// ServeHTTP implements http.Handler.
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", policy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	c.handler.ServeHTTP(w, r)
}

// CheckHost refuses, on loopback, a request for any other host. Another site could
// otherwise point its own name at 127.0.0.1, and read the answers.
func (c *Console) CheckHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.loopback && !isLoopback(r.Host) {
			http.Error(w, "This port listens on loopback, and answers only to localhost or a loopback address.", http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isLoopback takes a host, with or without a port.
func isLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
	}
	ip, _ := netip.ParseAddr(host) // The zero value is not loopback.
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

package collector

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// continuesHeader marks each piece of an overlong line but the last.
const continuesHeader = "troupe-continues"

// rules are the interceptors and routes, compiled. Pipelines share them.
type rules struct {
	// Headers do not depend on a line, so only the other interceptors are stages.
	headers  []header
	stages   []stage
	routes   []route
	fallback string
	host     string
	// batchBytes is what every topic takes.
	batchBytes int
}

type header struct {
	key   string
	value func(source string, now time.Time) string
}

type stage struct {
	matches func([]byte) bool
	joins   bool
	// keep says whether a filter keeps the lines that match, or the others.
	keep bool
}

type route struct {
	matches func([]byte) bool
	topic   string
}

func newRules(config Config) (r *rules, err error) {
	r = &rules{fallback: config.Topic}
	if r.host, err = os.Hostname(); err != nil {
		return nil, err
	}
	for _, interceptor := range config.Interceptors {
		if err := r.add(interceptor); err != nil {
			return nil, err
		}
	}
	for _, rule := range config.Routes {
		matches, err := matcher(rule.Match)
		if err != nil {
			return nil, fmt.Errorf("route to %s: %w", rule.Topic, err)
		}
		r.routes = append(r.routes, route{matches, rule.Topic})
	}
	return r, nil
}

func (r *rules) add(x Interceptor) error {
	h := header{key: x.Add}
	switch {
	case x.Add == "timestamp":
		h.value = func(_ string, now time.Time) string { return strconv.FormatInt(now.UnixMilli(), 10) }
	case x.Add == "host":
		h.value = func(string, time.Time) string { return r.host }
	case x.Add == "source":
		h.value = func(source string, _ time.Time) string { return source }
	case x.Add != "":
		return fmt.Errorf("cannot add %q: choose timestamp, host or source", x.Add)
	case x.Header != "":
		key, value, ok := strings.Cut(x.Header, "=")
		if !ok {
			return fmt.Errorf("header %q is not KEY=VALUE", x.Header)
		}
		h = header{key, func(string, time.Time) string { return value }}
	default:
		matches, err := matcher(cmp.Or(x.Include, x.Exclude, x.JoinLines))
		r.stages = append(r.stages, stage{matches: matches, joins: x.JoinLines != "", keep: x.Include != ""})
		return err
	}
	r.headers = append(r.headers, h)
	return nil
}

// matcher spares a plain word the cost of the regular expression machine.
func matcher(expression string) (func([]byte) bool, error) {
	if word := []byte(expression); regexp.QuoteMeta(expression) == expression {
		return func(line []byte) bool { return bytes.Contains(line, word) }, nil
	}
	compiled, err := regexp.Compile(expression)
	return compiled.Match, err
}

func (r *rules) topics() []string {
	topics := []string{r.fallback}
	for _, rule := range r.routes {
		topics = append(topics, rule.topic)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

func (r *rules) topicFor(line []byte) string {
	for _, rule := range r.routes {
		if rule.matches(line) {
			return rule.topic
		}
	}
	return r.fallback
}

func (r *rules) headersFor(source string, now time.Time) (headers []kgo.RecordHeader) {
	for _, h := range r.headers {
		headers = append(headers, kgo.RecordHeader{Key: h.key, Value: []byte(h.value(source, now))})
	}
	return slices.Clip(headers)
}

const shortestLineLimit = 64

// fit sizes records for topics that take batches of the given size.
func (r *rules) fit(batchBytes int) error {
	if r.batchBytes = batchBytes; r.lineLimit("") <= shortestLineLimit {
		return fmt.Errorf("the headers leave no room for a line within a topic's max.message.bytes, %d", batchBytes)
	}
	return nil
}

// lineLimit is the length of the longest line that fits one record.
func (r *rules) lineLimit(source string) int {
	const batchOverhead, headerOverhead = 160, 10
	limit := r.batchBytes - batchOverhead
	for _, h := range r.headersFor(source, time.Now()) {
		limit -= len(h.Key) + len(h.Value) + headerOverhead
	}
	return max(limit, shortestLineLimit)
}

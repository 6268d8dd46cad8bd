package console

import (
	"fmt"
	"html/template"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kadm"
)

// formats are the functions of templates. None returns markup.
func formats() template.FuncMap {
	return template.FuncMap{
		"count":   humanize.Comma,
		"size":    size,
		"rate":    rate,
		"percent": percent,
		"ago":     humanize.Time,
		"int":     func(n int) int64 { return int64(n) },
		"millis":  time.UnixMilli,
		"utc":     func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000") },
		"dashed":  func(text any) string { return strings.ReplaceAll(fmt.Sprint(text), " ", "-") },
		"list":    func(items ...string) []string { return items },
		"spread":  spread,
	}
}

func size(bytes int64) string        { return humanize.IBytes(uint64(max(0, bytes))) }
func rate(perSecond float64) string  { return size(int64(perSecond)) + "/s" }
func percent(share float64) string   { return fmt.Sprintf("%.0f%%", 100*share) }
func records(count float64) string   { return humanize.Comma(int64(count)) }
func latency(seconds float64) string { return humanize.SIWithDigits(seconds, 1, "s") }

// spread lists partitions by topic, with runs shortened: "orders 0–3, 7".
func spread(set kadm.TopicsSet) (lines []string) {
	for _, t := range set.Sorted() {
		var runs []string
		for p := t.Partitions; len(p) > 0; {
			length := 1
			for length < len(p) && p[length] == p[length-1]+1 {
				length++
			}
			run := fmt.Sprint(p[0])
			if length > 1 {
				run += fmt.Sprint("–", p[length-1])
			}
			runs, p = append(runs, run), p[length:]
		}
		lines = append(lines, t.Topic+" "+strings.Join(runs, ", "))
	}
	return lines
}

func topicPath(name string) string { return "/topics/" + url.PathEscape(name) }

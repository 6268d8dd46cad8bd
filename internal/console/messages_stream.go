package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/twmb/franz-go/pkg/kgo"
)

const searchTimeout, tailTimeout = 20 * time.Second, 30 * time.Minute

// update is one server-sent event of a search or a live tail.
type update struct {
	Rows     string  `json:"rows"` // HTML.
	Status   string  `json:"status"`
	Progress float64 `json:"progress"`
	Done     bool    `json:"done"`
	// Next is the address at which a search that was cut short carries on.
	Next string `json:"next,omitempty"`
}

// stream is a search, which ends with a page of matches, or a live tail.
type stream struct {
	*visit
	query
	total, scanned, matched int64
	// inapplicable counts the records for which the filter failed.
	inapplicable int64
	unsent       []*kgo.Record
	lastSent     time.Time
}

func (v *visit) streamMessages() {
	v.w.Header().Set("Content-Type", "text/event-stream")
	v.w.Header().Set("X-Accel-Buffering", "no") // For a proxy in between.
	s := &stream{visit: v}
	select {
	case v.scans <- struct{}{}:
		defer func() { <-v.scans }()
	default:
		s.send(update{Status: fmt.Sprintf("This node is already running %d searches and live tails. Try again soon.", maxScans), Done: true})
		return
	}
	err := s.run()
	last := update{Status: s.status(), Progress: s.progress(), Done: true}
	switch timeUp := errors.Is(err, context.DeadlineExceeded); {
	case err != nil && !timeUp:
		_, last.Status = explain(err)
	case s.tail:
		last.Status = "The live tail has run for half an hour. Reload the page to carry on."
	case s.left() > 0:
		last.Next = strings.Replace(v.With("resume", s.cursor), "/messages/stream?", "/messages?", 1)
	}
	if v.Warning != "" {
		last.Status += " " + v.Warning
	}
	s.send(last)
}

func (s *stream) run() error {
	defer s.limit(pageTimeout)()
	t, err := s.describeTopic()
	if err != nil {
		return err
	}
	if s.query, err = s.readQuery(t); err != nil {
		return err
	}
	timeout := searchTimeout
	if s.total = s.left(); s.tail {
		timeout = tailTimeout
		for i := range s.cursor {
			s.cursor[i].End = math.MaxInt64
		}
	}
	defer s.limit(timeout)()
	s.report()
	return s.scan(s.cursor, s.take, s.report)
}

func (s *stream) take(r *kgo.Record) step {
	if s.scanned++; s.filter != nil {
		matches, err := s.filter.Matches(s.ctx, r)
		if err != nil {
			s.inapplicable++
		}
		if !matches {
			return proceed
		}
	}
	// A tail shows only the newest of what arrives between two reports.
	s.unsent = append(s.unsent[max(0, len(s.unsent)+1-messagesPerPage):], r)
	if s.matched++; s.matched == messagesPerPage && !s.tail {
		return finish
	}
	return proceed
}

func (s *stream) report() {
	if time.Since(s.lastSent) >= pollInterval {
		s.send(update{Status: s.status(), Progress: s.progress()})
	}
}

func (s *stream) progress() float64 {
	if s.tail || s.total == 0 {
		return 1
	}
	return 1 - float64(s.left())/float64(s.total)
}

func (s *stream) status() string {
	status := fmt.Sprintf("Searched %s of %s, and found %s.", humanize.Comma(s.total-s.left()), humanize.Comma(s.total), humanize.Comma(s.matched))
	if s.tail {
		status = fmt.Sprintf("Live: %s arrived.", humanize.Comma(s.scanned))
		if s.filter != nil {
			status = fmt.Sprintf("Live: %s arrived, and %s matched.", humanize.Comma(s.scanned), humanize.Comma(s.matched))
		}
	}
	if s.inapplicable > 0 {
		status += fmt.Sprintf(" The filter did not apply to %s, as when a field is missing.", humanize.Comma(s.inapplicable))
	}
	return status
}

func (s *stream) send(u update) {
	var page messagesPage
	for _, r := range s.unsent {
		page.Messages = append(page.Messages, newMessage(r))
	}
	if s.tail {
		slices.Reverse(page.Messages)
	}
	var rows strings.Builder
	s.Data, s.unsent, s.lastSent = page, nil, time.Now()
	if err := s.templates().ExecuteTemplate(&rows, "message-rows", s.visit); err != nil {
		u.Status = err.Error()
	}
	u.Rows = rows.String()
	data, _ := json.Marshal(u) // Plain fields cannot fail.
	// If the visitor has left, the request's context ends the scan.
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(searchTimeout))
	_, _ = fmt.Fprintf(s.w, "data: %s\n\n", data)
	_ = control.Flush()
}

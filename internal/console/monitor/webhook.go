package monitor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	webhookTimeout = 5 * time.Second
	maxTextLines   = 20
)

// notification is what a webhook receives. Chat services show its Text.
type notification struct {
	Text    string  `json:"text"`
	Cluster string  `json:"cluster"`
	Alerts  []Alert `json:"alerts"`
}

type webhook struct {
	url string
	// told is what the receiver believes is firing.
	told map[alertID]Alert
}

// notify sends what has changed. Every node judges, but only the controller's
// leader speaks, so each change is told once; without one, each speaks for itself.
// A change that cannot be delivered is tried again after the next sample.
func (m *Monitor) notify(ctx context.Context) {
	w, firing := &m.webhook, make(map[alertID]Alert)
	var changes []Alert
	for _, a := range m.Latest().Firing() {
		if firing[a.id()] = a; !w.told[a.id()].Firing {
			changes = append(changes, a)
		}
	}
	leader := m.node.ControllerID()
	speaks := leader == m.node.ID || leader < 0
	for id, a := range w.told {
		if !firing[id].Firing {
			a.Firing = false
			changes, speaks = append(changes, a), speaks || a.Name == noController
		}
	}
	if w.url != "" && len(changes) > 0 && speaks {
		if err := w.post(ctx, notification{describe(changes), m.node.Image().ClusterID, changes}); err != nil {
			m.logger.Warn("cannot send alerts to the webhook; will try again", "error", err)
			return
		}
	}
	w.told = firing
}

func describe(changes []Alert) string {
	var lines []string
	for _, a := range changes[:min(len(changes), maxTextLines)] {
		if a.Firing {
			lines = append(lines, "Troupe alert: "+a.Summary)
		} else {
			lines = append(lines, "Troupe, resolved: "+a.Summary)
		}
	}
	if more := len(changes) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("And %d more.", more))
	}
	// Slack would take a group's name such as <!channel> for markup.
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(strings.Join(lines, "\n"))
}

// post leaves the URL out of its errors, since it is often a secret.
func (w *webhook) post(ctx context.Context, n notification) error {
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return errors.Unwrap(err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	client := http.Client{Timeout: webhookTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	_ = response.Body.Close() // Only the status matters.
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}

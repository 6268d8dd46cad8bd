package console

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
)

const (
	pageTimeout, actionTimeout = 8 * time.Second, 20 * time.Second
	// reportTimeout is how long a silent node may hold up a page.
	reportTimeout = 3 * time.Second
	rowsPerPage   = 100
)

// A page loads what its template shows. Its forms post to its own address, so
// that one which fails is shown again, as it was filled in.
type page struct {
	template string
	load     func(*visit) (any, error)
	actions  actions
}

// actions return where to go next.
type actions map[string]func(*visit) (string, error)

// visit is one request. Its exported names are for templates.
type visit struct {
	*Console
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// client is the visit's own, so no page shows metadata from a cache.
	client *kgo.Client
	admin  *kadm.Client

	User string // Empty if the console needs no login.
	// Warning says why a page is incomplete.
	Warning string
	Error   string
	Data    any
}

// visited lets in a visitor who has logged in, or need not.
func (c *Console) visited(serve func(*visit)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Console: c, w: w, r: r, ctx: r.Context()}
		if c.needsLogin() {
			if v.User = c.user(r); v.User == "" {
				http.Redirect(w, r, "/login?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
				return
			}
		}
		var err error
		if v.client, err = v.newClient(); err != nil {
			v.render("error", nil, err)
			return
		}
		defer v.client.Close()
		v.admin = kadm.NewClient(v.client)
		serve(v)
	})
}

func (v *visit) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	options = append(options, kgo.ClientID("troupe-console"), kgo.RetryTimeout(reportTimeout), kgo.MetadataMinAge(100*time.Millisecond))
	if v.User == "" {
		return v.node.Client(options...)
	}
	host, _, _ := net.SplitHostPort(v.r.RemoteAddr) // The server sets it.
	return v.node.ClientAs(v.User, host, options...)
}

// limit bounds what the visit does from now on.
func (v *visit) limit(timeout time.Duration) (cancel context.CancelFunc) {
	v.ctx, cancel = context.WithTimeout(v.r.Context(), timeout)
	return cancel
}

func (p page) serve(v *visit) {
	var failure error
	if v.r.Method == http.MethodPost {
		next, err := p.act(v)
		if failure = err; err == nil {
			http.Redirect(v.w, v.r, next, http.StatusSeeOther)
			return
		}
	}
	defer v.limit(pageTimeout)()
	if data, err := p.load(v); err != nil {
		v.render("error", nil, cmp.Or(failure, err))
	} else {
		v.render(p.template, data, failure)
	}
}

func (p page) act(v *visit) (string, error) {
	if err := v.r.ParseForm(); err != nil {
		return "", invalid("The form cannot be read: %v.", err)
	}
	act := p.actions[v.Posted("action")]
	if act == nil {
		return "", invalid("This page has no such action.")
	}
	defer v.limit(actionTimeout)()
	return act(v)
}

func (v *visit) render(name string, data any, failure error) {
	status := http.StatusOK
	if v.Data = data; failure != nil {
		status, v.Error = explain(failure)
	}
	var out bytes.Buffer
	if err := v.templates().ExecuteTemplate(&out, name, v); err != nil {
		v.node.Actors().Logger.Error("cannot render a page of the console", "error", err)
		http.Error(v.w, "The page cannot be shown; the node's log says why.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = v.w.Write(out.Bytes()) // The visitor may have left.
}

// tolerate lets a page be shown without a part that could not be had.
func (v *visit) tolerate(err error) {
	if err != nil && v.Warning == "" {
		_, v.Warning = explain(err)
	}
}

// mayDescribeCluster guards what is about the nodes rather than a topic or a group.
func (v *visit) mayDescribeCluster() error {
	if !v.node.Secured() {
		return nil
	}
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeClusterAuthorizedOperations = true
	response, err := request.RequestWith(v.ctx, v.client.SeedBrokers()[0])
	if err == nil && response.ClusterAuthorizedOperations&(1<<kmsg.ACLOperationDescribe) == 0 {
		return kerr.ClusterAuthorizationFailed
	}
	return err
}

func (v *visit) reports(q actors.Question) map[int32]*actors.Report {
	ctx, cancel := context.WithTimeout(v.ctx, reportTimeout)
	defer cancel()
	return v.node.Actors().Reports(ctx, q)
}

// Query is a parameter of the address.
func (v *visit) Query(name string) string { return v.r.URL.Query().Get(name) }

// Posted is a field of the form that was sent.
func (v *visit) Posted(name string) string { return v.r.PostForm.Get(name) }

// Topic is the one that the address names.
func (v *visit) Topic() string { return v.r.PathValue("topic") }

// NodeID is the node that serves the page.
func (v *visit) NodeID() int32 { return v.node.ID() }

// In reports whether the page lies under a path.
func (v *visit) In(path string) bool { return strings.HasPrefix(v.r.URL.Path, path) }

// Is reports whether the page's path ends in a suffix.
func (v *visit) Is(suffix string) bool { return strings.HasSuffix(v.r.URL.Path, suffix) }

// With is the page's address with one parameter changed.
func (v *visit) With(name string, value any) string {
	query := v.r.URL.Query()
	query.Del("done")
	query.Set(name, fmt.Sprint(value))
	return v.r.URL.EscapedPath() + "?" + query.Encode()
}

// Done confirms an action. The address holds only a key, so a link cannot put
// words on the page.
func (v *visit) Done() string {
	if v.r.Method == http.MethodPost {
		return ""
	}
	return map[string]string{
		"created": "The topic was created.", "deleted": "It was deleted.", "saved": "The change was saved.",
		"produced": "The record was written.", "reset": "The offsets were reset.",
	}[v.Query("done")]
}

// number reads a field that is a count. If the field is empty it returns -1.
func (v *visit) number(field string, most int64) (int64, error) {
	text := strings.TrimSpace(v.Posted(field))
	if text == "" {
		return -1, nil
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < 0 || n > most {
		return 0, invalid("%s must be a whole number from 0 to %d, not %q.", capitalized(field), most, text)
	}
	return n, nil
}

package console

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/troupe-broker/troupe/internal/auth"
)

const (
	sessionLife = 12 * time.Hour
	// maxSessions is per user, so that nobody can push the others out.
	maxSessions = 32
	// failedLoginDelay slows guessing down.
	failedLoginDelay = 100 * time.Millisecond
)

type session struct {
	user    string
	expires time.Time
	// credentials are those at the login. A new password ends the session.
	credentials auth.User
}

// sessions are a node's own, and end when it stops.
type sessions struct {
	mu      sync.Mutex
	byToken map[string]session
}

func (s *sessions) begin(user string, credentials auth.User) (token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken == nil {
		s.byToken = make(map[string]session)
	}
	now, count, oldest := time.Now(), 0, ""
	maps.DeleteFunc(s.byToken, func(_ string, old session) bool { return now.After(old.expires) })
	for token, old := range s.byToken {
		if old.user == user {
			if count++; oldest == "" || old.expires.Before(s.byToken[oldest].expires) {
				oldest = token
			}
		}
	}
	if count >= maxSessions {
		delete(s.byToken, oldest)
	}
	token = rand.Text()
	s.byToken[token] = session{user, now.Add(sessionLife), credentials}
	return token
}

func (s *sessions) find(token string) session {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byToken[token]
}

func (s *sessions) end(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byToken, token)
}

func (c *Console) needsLogin() bool { return !c.loopback || c.node.Secured() }

// cookieName differs by node, since browsers share cookies between a host's ports.
func (c *Console) cookieName() string { return fmt.Sprint("troupe-session-", c.node.ID()) }

// user is who has logged in, or "".
func (c *Console) user(r *http.Request) string {
	cookie, err := r.Cookie(c.cookieName())
	if err != nil {
		return ""
	}
	s := c.sessions.find(cookie.Value)
	if time.Now().After(s.expires) || !reflect.DeepEqual(s.credentials, c.node.Actors().Image().Users[s.user]) {
		return ""
	}
	return s.user
}

func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, token string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: c.cookieName(), Value: token, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: strings.HasPrefix(r.Header.Get("Origin"), "https:"), // As behind a proxy that adds TLS.
	})
}

func (c *Console) login(w http.ResponseWriter, r *http.Request) {
	next := r.FormValue("next")
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsAny(next, "\\\t\r\n") {
		next = "/" // Anything else could lead off the site.
	}
	if !c.needsLogin() {
		http.Redirect(w, r, next, http.StatusSeeOther)
		return
	}
	v, users := &visit{Console: c, w: w, r: r}, c.node.Actors().Image().Users
	var err error
	if r.Method == http.MethodPost {
		user := r.PostFormValue("user")
		if err = c.node.Authenticate(r.Context(), user, r.PostFormValue("password")); err == nil {
			c.setCookie(w, r, c.sessions.begin(user, users[user]), int(sessionLife.Seconds()))
			http.Redirect(w, r, next, http.StatusSeeOther)
			return
		}
		// The log gets no user's name, which may be a password in the wrong field.
		c.refusals.Do(func() { c.node.Actors().Logger.Warn("refused a console login", "client", r.RemoteAddr, "cause", err) })
		time.Sleep(failedLoginDelay)
	}
	v.render("login", struct{ HasUsers bool }{len(users) > 0}, err)
}

func (c *Console) logout(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(c.cookieName()); err == nil {
		c.sessions.end(cookie.Value)
	}
	c.setCookie(w, r, "", -1)
	http.Redirect(w, r, "/login", http.StatusSeeOther)
}

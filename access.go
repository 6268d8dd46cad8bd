package troupe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/frontend"
	"github.com/troupe-broker/troupe/internal/settings"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// Administrator is a cluster's first user, whom ACLs do not restrict.
type Administrator struct {
	// Name defaults to "admin".
	Name     string
	Password string
}

// ErrBadLogin means that a user's name or password is wrong.
var ErrBadLogin = auth.ErrBadLogin

// Secured reports whether ACLs apply on this node, as they do once any of its
// listeners authenticates clients.
func (n *Node) Secured() bool { return n.actors.Settings.Secured() }

// Authenticate returns [ErrBadLogin] unless the password is that of a user of the cluster.
func (n *Node) Authenticate(ctx context.Context, user, password string) error {
	return n.server.Verifier.CheckPassword(ctx, user, password)
}

// ClientAs is like [Node.Client], but on every node it is treated as a user who
// connects from the IP address host: ACLs and quotas apply, and if the user is
// deleted it stops working. Making sure of who the user is falls to the caller.
func (n *Node) ClientAs(user, host string, opts ...kgo.Opt) (*kgo.Client, error) {
	id := auth.Identity{Principal: auth.UserPrincipal(user), Host: host, Stored: n.actors.Image().Users[user] != nil}
	return kgo.NewClient(append(n.optionsFor(id), opts...)...)
}

func (n *Node) optionsFor(id auth.Identity) []kgo.Opt {
	seed := net.JoinHostPort(frontend.InProcessHost, strconv.Itoa(frontend.InProcessPort))
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		if address == seed {
			return n.server.Dial(id)
		}
		return n.server.DialPeer(ctx, address, id)
	}
	return []kgo.Opt{kgo.SeedBrokers(seed), kgo.Dialer(dial)}
}

func takesPasswords(s *settings.Node) bool {
	return slices.ContainsFunc(s.Clients, func(l settings.Listener) bool { return l.Mechanisms != nil })
}

func (a Administrator) name() string { return cmp.Or(a.Name, "admin") }

func (a Administrator) check(s *settings.Node) error {
	switch {
	case a == Administrator{}:
		return nil
	case a.Password == "":
		return errors.New("the administrator needs a password; there is no default")
	case !takesPasswords(s):
		return errors.New("an administrator is given, but no listener asks for passwords: listen on SASL_SSL://HOST:PORT or SASL_PLAINTEXT://HOST:PORT")
	}
	return auth.CheckName("the administrator's name", a.name())
}

// appoint creates the administrator, unless the cluster has had one.
func (n *Node) appoint(ctx context.Context, a Administrator) error {
	image := n.actors.Image()
	if a.Password == "" || image.Administrator != "" {
		if len(image.Users) == 0 && takesPasswords(n.actors.Settings) {
			n.actors.Logger.Warn("nobody can log in yet: give a node --admin-password-file")
		}
		return nil
	}
	user, err := auth.NewUser(a.Password)
	if err == nil {
		_, err = n.actors.Administer(ctx, controller.Command{Appoint: &controller.Appoint{Name: a.name(), User: user}})
	}
	if err != nil {
		return fmt.Errorf("create the administrator: %w", err)
	}
	return nil
}

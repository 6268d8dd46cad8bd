package mesh

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/troupe-broker/troupe/internal/auth/certs"
)

// server is the embedded NATS server, with one client for each lane.
type server struct {
	nats    *natsd.Server
	control *natsd.Account
	conns   [lanes]*nats.Conn
	address string

	isolated atomic.Bool
}

func startServer(config Config) (_ *server, err error) {
	password := rand.Text()
	options, err := serverOptions(config, password)
	if err != nil {
		return nil, err
	}
	s := new(server)
	if s.nats, err = natsd.NewServer(options); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	log := &serverLog{logger: config.Logger, fatal: make(chan error, 1)}
	s.nats.SetLogger(log, false, false)
	s.nats.Start()
	for !s.nats.ReadyForConnections(time.Millisecond) {
		select {
		case err := <-log.fatal:
			return nil, fmt.Errorf("cluster port %s: %w", config.Listen, err)
		default:
		}
	}
	s.address = cmp.Or(config.Advertise, s.nats.ClusterAddr().String())
	if s.control, err = s.nats.LookupAccount(Control.String()); err != nil {
		return nil, err
	}
	for lane := range lanes {
		if s.conns[lane], err = connect(s, nats.UserInfo(lane.String(), password), log); err != nil {
			return nil, fmt.Errorf("connect to the node's own NATS server: %w", err)
		}
	}
	return s, nil
}

// connect tries again, since a process that is suspended during the handshake
// wakes to find that it has timed out.
func connect(to nats.InProcessConnProvider, login nats.Option, log *serverLog) (conn *nats.Conn, err error) {
	const attempts = 3
	for range attempts {
		conn, err = nats.Connect("", nats.InProcessServer(to), login,
			nats.NoEcho(), nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectBufSize(-1),
			nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warnf("%v", err) }))
		if err == nil {
			break
		}
	}
	return conn, err
}

func serverOptions(config Config, clientPassword string) (*natsd.Options, error) {
	mutual, err := certs.Cluster(config.Secret)
	if err != nil {
		return nil, err
	}
	host, portText, err := net.SplitHostPort(config.Listen)
	port, portErr := strconv.Atoi(portText)
	if err := cmp.Or(err, portErr); err != nil {
		return nil, fmt.Errorf("cluster address %q is not HOST:PORT", config.Listen)
	}
	options := &natsd.Options{
		// Routes start only once clients can connect, so there must be a port for
		// them. It is on loopback, behind a password that never leaves this process.
		Host: "127.0.0.1", Port: natsd.RANDOM_PORT,
		NoSigs: true, NoLog: true, NoSystemAccount: true,
		MaxPayload: 2 * fragmentBytes,
		MaxPending: 32 * windowBytes,
		Cluster: natsd.ClusterOpts{
			Name: "troupe", Host: cmp.Or(host, "127.0.0.1"), Port: cmp.Or(port, natsd.RANDOM_PORT), Advertise: config.Advertise,
			TLSConfig: mutual, TLSTimeout: 10, // Seconds.
			// A pinned account has a connection of its own beside the pool's one.
			PoolSize: 1, PinnedAccounts: []string{Control.String()},
			Compression:    natsd.CompressionOpts{Mode: natsd.CompressionOff},
			ConnectRetries: math.MaxInt32,
			PingInterval:   2 * time.Second, MaxPingsOut: 2, WriteDeadline: 5 * time.Second,
		},
	}
	for lane := range lanes {
		account := natsd.NewAccount(lane.String())
		options.Accounts = append(options.Accounts, account)
		options.Users = append(options.Users, &natsd.User{Username: lane.String(), Password: clientPassword, Account: account})
	}
	for _, seed := range config.Seeds {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			return nil, fmt.Errorf("address to join %q is not HOST:PORT", seed)
		}
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats", Host: seed})
	}
	return options, nil
}

func (s *server) close() {
	for _, conn := range s.conns {
		if conn != nil {
			conn.Close()
		}
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// serverLog passes on the little that an operator needs of NATS's chatter.
type serverLog struct {
	logger *slog.Logger
	fatal  chan error

	mu          sync.Mutex
	lastRefusal time.Time
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- errors.New(fmt.Sprint(args[len(args)-1:]...)): // The last argument is the cause.
	default:
	}
	l.Warnf(format, args...)
}

func (l *serverLog) Errorf(format string, args ...any) {
	text := strings.ToLower(fmt.Sprintf(format, args...))
	if !strings.Contains(text, "handshake error") || !strings.Contains(text, "certificate") {
		l.Warnf(format, args...)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastRefusal) > time.Minute {
		l.lastRefusal = time.Now()
		l.logger.Warn("a cluster connection was refused: the two nodes have different cluster secrets")
	}
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.logger.Debug("nats: " + fmt.Sprintf(format, args...))
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

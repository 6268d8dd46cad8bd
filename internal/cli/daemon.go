package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/spf13/pflag"
	"go.opentelemetry.io/otel"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/console"
	"github.com/troupe-broker/troupe/internal/console/monitor"
	"github.com/troupe-broker/troupe/internal/telemetry/export"
)

const (
	defaultHTTP = "127.0.0.1:9080"
	httpOff     = "off"
)

// watchFlags say how a node can be looked into.
type watchFlags struct {
	http   string
	alerts monitor.Config
}

func (f *watchFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.http, "http", defaultHTTP, "serve the console, metrics and probes on `HOST:PORT`, or off")
	flags.StringVar(&f.alerts.Webhook, "alert-webhook", "", "post alerts as JSON to this `URL`")
	flags.Int64Var(&f.alerts.Lag, "alert-lag", 100_000, "alert when a group is this many `records` behind; 0 never does")
	flags.Int64Var(&f.alerts.DiskPercent, "alert-disk", 85, "alert when a disk is this many `percent` full; 0 never does")
}

// daemon is a node with what the command adds to the library: an HTTP port,
// exporters, and a monitor for the console and its alerts.
type daemon struct {
	*troupe.Node
	httpAddr net.Addr // Nil if HTTP is off.
	// routes is swapped once the node has started.
	routes  atomic.Pointer[http.ServeMux]
	closers []func() error
}

// startDaemon opens the HTTP port first, so that probes are answered while the
// node recovers its data or waits for its cluster.
func startDaemon(ctx context.Context, config troupe.Config, f watchFlags) (_ *daemon, err error) {
	if err := f.alerts.Check(); err != nil {
		return nil, err
	}
	d := new(daemon)
	defer func() {
		if err != nil {
			err = errors.Join(err, d.Close())
		}
	}()
	starting := errors.New("the node is starting")
	early := probes(func() error { return starting })
	early.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, starting.Error(), http.StatusServiceUnavailable)
	})
	d.routes.Store(early)
	if f.http != httpOff {
		if err := d.serveHTTP(ctx, f.http, config.Logger); err != nil {
			return nil, err
		}
	}
	pipeline, err := d.startTelemetry(ctx, &config)
	if err != nil {
		return nil, err
	}
	if d.Node, err = troupe.Start(ctx, config); err != nil {
		return nil, err
	}
	d.closers = append(d.closers, d.Node.Close)
	if d.httpAddr == nil && f.alerts.Webhook == "" {
		return d, nil
	}
	watcher := monitor.Start(d.Actors(), f.alerts)
	d.closers = append(d.closers, func() error { watcher.Close(); return nil })
	if d.httpAddr != nil {
		routes := probes(d.Actors().Ready)
		pages := console.New(d.Node, watcher, d.httpAddr)
		routes.Handle("GET /metrics", pages.CheckHost(pipeline.Prometheus))
		routes.Handle("/", pages)
		d.routes.Store(routes)
		config.Logger.Info("serving the console", "url", "http://"+d.httpAddr.String())
	}
	return d, nil
}

func (d *daemon) startTelemetry(ctx context.Context, config *troupe.Config) (*export.Pipeline, error) {
	given, _ := strconv.ParseInt(cmp.Or(config.Settings["node.id"], config.Settings["broker.id"], "1"), 10, 32) // Start reports a bad one.
	pipeline, err := export.Start(ctx, cmp.Or(config.NodeID, int32(given)))
	if err != nil {
		return nil, err
	}
	// A collector that is down is no reason for the node to fail.
	warn := func(err error) { config.Logger.Warn("cannot export telemetry", "error", err) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	d.closers = append(d.closers, func() error {
		if err := pipeline.Close(); err != nil {
			warn(err)
		}
		return nil
	})
	config.TracerProvider, config.MeterProvider = pipeline.Tracers, pipeline.Meters
	return pipeline, nil
}

func (d *daemon) serveHTTP(ctx context.Context, address string, logger *slog.Logger) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("--http takes a free HOST:PORT, or off: %w", err)
	}
	server := &http.Server{
		Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { d.routes.Load().ServeHTTP(w, r) }),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(listener) }() // It ends only by Close.
	d.httpAddr, d.closers = listener.Addr(), append(d.closers, server.Close)
	return nil
}

// Close stops the parts in the reverse of the order in which they started.
func (d *daemon) Close() (err error) {
	for i := len(d.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, d.closers[i]())
	}
	return err
}

func probes(ready func() error) *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ready")
	})
	return mux
}

// nth counts up from the HTTP port, unless that is 0 or there is none.
func (f *watchFlags) nth(n int) watchFlags {
	next := *f
	host, portText, _ := net.SplitHostPort(f.http) // Listening reports a bad address.
	if port, _ := strconv.Atoi(portText); port != 0 {
		next.http = net.JoinHostPort(host, strconv.Itoa(port+n))
	}
	return next
}

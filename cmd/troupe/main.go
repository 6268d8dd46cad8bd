// Troupe is a Kafka-compatible broker, and a command line for it.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/troupe-broker/troupe/internal/cli"
	"github.com/troupe-broker/troupe/storage"
)

func main() {
	log.SetOutput(storage.TrapExits(os.Stderr))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	os.Exit(cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

package testbed

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
)

// FlumeVersion is the release of Apache Flume that the collector is held to.
const FlumeVersion = "1.11.0"

// Flume returns a command that runs a Flume agent named "agent" until ctx ends.
// It keeps the agent's properties in dir, and fetches Flume on first use.
func Flume(ctx context.Context, dir, properties string, jvmOptions []string) (*exec.Cmd, error) {
	classPath, err := classPathOf(ctx,
		artifact{"org.apache.flume", "flume-ng-node", FlumeVersion},
		artifact{"org.apache.flume.flume-ng-sinks", "flume-ng-kafka-sink", FlumeVersion},
		artifact{"org.apache.flume.flume-ng-sources", "flume-taildir-source", FlumeVersion})
	if err != nil {
		return nil, err
	}
	if jvmOptions == nil {
		jvmOptions = quickStartJVMOptions()
	}
	file := filepath.Join(dir, "flume.properties")
	cmd := classPath.CommandWith(ctx, jvmOptions, "org.apache.flume.node.Application", "--name", "agent", "--conf-file", file, "--no-reload-conf")
	return cmd, os.WriteFile(file, []byte(properties), 0o600)
}

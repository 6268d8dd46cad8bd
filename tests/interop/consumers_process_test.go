package interop

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// The packages of other languages. None depends on another package.
var (
	pythonPackages = installed("python", []string{"python3", "-m", "pip", "install", "--only-binary=:all:", "--no-deps",
		"confluent-kafka==2.16.2", "kafka-python==3.0.13", "--target"})
	nodePackages = installed("node", []string{"npm", "install", "--ignore-scripts", "--no-audit", "--no-fund",
		"kafkajs@2.2.4", "--prefix"})
)

// installed returns a function that gives a directory in the user's cache, which
// the command fills once. The directory is the command's last argument.
func installed(language string, command []string) func() (string, error) {
	return sync.OnceValues(func() (string, error) {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		digest := sha256.Sum256([]byte(strings.Join(command, " ")))
		dir := filepath.Join(cache, "troupe-testbed", fmt.Sprintf("%s-%x", language, digest[:4]))
		if _, err := os.Stat(dir); err == nil {
			return dir, nil
		}
		ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
		defer cancel()
		partial := fmt.Sprint(dir, ".partial-", os.Getpid()) // So that dir is whole or absent.
		if _, err = testbed.Output(testbed.Command(ctx, command[0], append(command[1:], partial)...)); err == nil {
			err = os.Rename(partial, dir)
		}
		return dir, errors.Join(err, os.RemoveAll(partial))
	})
}

// consumeWith runs a program that prints each value and leaves on SIGTERM. It must
// have been made with ctx.
func consumeWith(ctx context.Context, cmd *exec.Cmd, deliver func(string)) error {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, clientTimeout
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	err := cmd.Run()
	for value := range strings.FieldsSeq(stdout.String()) {
		deliver(value)
	}
	const jvmTerminated = 128 + int(syscall.SIGTERM)
	if code := cmd.ProcessState.ExitCode(); ctx.Err() == nil || code != 0 && code != jvmTerminated {
		return fmt.Errorf("%s ended with status %d: %w", cmd.Args[0], code, errors.Join(err, errors.New(stderr.String())))
	}
	return nil
}

// compile returns the client's class path with a program added, which then starts
// much faster than from its source.
func (fetch javaClient) compile(t *testing.T, source string) testbed.ClassPath {
	t.Helper()
	ctx, classes := clientContext(t), t.TempDir()
	jars, err := fetch(ctx)
	wire.Check(t, err)
	_, err = testbed.Output(jars.Command(ctx, "com.sun.tools.javac.Main", "-proc:none", "-d", classes, source))
	wire.Check(t, err)
	return testbed.ClassPath(classes+string(os.PathListSeparator)) + jars
}

func javaConsumer(classPath testbed.ClassPath, settings ...string) consumer {
	return func(ctx context.Context, to subscription, deliver func(string)) error {
		return consumeWith(ctx, classPath.Command(ctx, "Member", append([]string{to.addr, to.name}, settings...)...), deliver)
	}
}

func kcatConsumer(ctx context.Context, to subscription, deliver func(string)) error {
	return consumeWith(ctx, testbed.Command(ctx, "kcat", "-b", to.addr, "-X", "auto.offset.reset=earliest",
		"-X", "heartbeat.interval.ms=200", "-X", "auto.commit.interval.ms=200", "-G", to.name, to.name), deliver)
}

func pythonConsumer(script string, args ...string) consumer {
	return func(ctx context.Context, to subscription, deliver func(string)) error {
		packages, err := pythonPackages()
		if err != nil {
			return err
		}
		cmd := testbed.Command(ctx, "python3", append([]string{"testdata/" + script, to.addr, to.name}, args...)...)
		cmd.Env = append(cmd.Environ(), "PYTHONPATH="+packages)
		return consumeWith(ctx, cmd, deliver)
	}
}

func kafkaJSConsumer(ctx context.Context, to subscription, deliver func(string)) error {
	packages, err := nodePackages()
	if err != nil {
		return err
	}
	cmd := testbed.Command(ctx, "node", "testdata/kafkajs_member.js", to.addr, to.name)
	cmd.Env = append(cmd.Environ(), "NODE_PATH="+filepath.Join(packages, "node_modules"))
	return consumeWith(ctx, cmd, deliver)
}

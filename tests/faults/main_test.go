//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
)

// ownMounts is set in the environment of a run with a mount namespace to itself.
const ownMounts = "FAULTS_OWN_MOUNTS"

var bed *testbed.Bed

func TestMain(m *testing.M) {
	if code, ran := rerunWithOwnMounts(); ran {
		os.Exit(code)
	}
	var err error
	if bed, err = testbed.Open("", "faults"); err == nil {
		m.Run()
		err = bed.Close()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// rerunWithOwnMounts runs the tests in a child whose mounts, and so whose loop
// devices, end with it however it ends. Only root can.
func rerunWithOwnMounts() (code int, ran bool) {
	if canMount() {
		return 0, false
	}
	runtime.LockOSThread() // The child dies with the thread that started it.
	child := testbed.Command(context.Background(), os.Args[0], os.Args[1:]...)
	child.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), ownMounts+"=1"), os.Stdout, os.Stderr
	err := child.Run()
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return 1, true
	}
	return 0, err == nil
}

func canMount() bool { return os.Getenv(ownMounts) != "" }

const needsRoot = "mounting a disk image needs root"

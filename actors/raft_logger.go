package actors

import (
	"fmt"
	"log/slog"
)

// raftLogger keeps Raft's running commentary at debug level. What it calls
// fatal restarts the controller's actor, not the process.
type raftLogger struct{ logger *slog.Logger }

func (raftLogger) Debug(...any)          {}
func (raftLogger) Debugf(string, ...any) {}

func (l raftLogger) Info(v ...any)    { l.logger.Debug("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Warning(v ...any) { l.Info(v...) }
func (l raftLogger) Error(v ...any)   { l.logger.Warn("raft: " + fmt.Sprint(v...)) }
func (raftLogger) Panic(v ...any)     { panic("raft: " + fmt.Sprint(v...)) }
func (l raftLogger) Fatal(v ...any)   { l.Panic(v...) }

func (l raftLogger) Infof(format string, v ...any)    { l.Info(fmt.Sprintf(format, v...)) }
func (l raftLogger) Warningf(format string, v ...any) { l.Info(fmt.Sprintf(format, v...)) }
func (l raftLogger) Errorf(format string, v ...any)   { l.Error(fmt.Sprintf(format, v...)) }
func (l raftLogger) Panicf(format string, v ...any)   { l.Panic(fmt.Sprintf(format, v...)) }
func (l raftLogger) Fatalf(format string, v ...any)   { l.Panic(fmt.Sprintf(format, v...)) }

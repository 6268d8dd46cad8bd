package client

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A ProducerInterceptor watches or changes what a producer sends. It sees
// encoded records, so one interceptor serves topics of any type.
//
// Interceptors run in the order given, and may be called from several
// goroutines at once. Any field may be nil. A panic is logged, and the chain goes on.
type ProducerInterceptor struct {
	// OnSend may change the record, before it is partitioned. Partition is -1
	// unless the message named one. Key and Value may be the caller's own bytes,
	// so replace them and do not write to them.
	OnSend func(*kgo.Record)
	// OnAck is told the outcome of every record that OnSend saw, before the sender is.
	OnAck func(*kgo.Record, error)
	// OnClose is called once, after the last OnAck.
	OnClose func()
}

// A ConsumerInterceptor watches or changes what a consumer receives, under the
// same rules as a [ProducerInterceptor].
type ConsumerInterceptor struct {
	// OnConsume may change the record's key, value, headers and context, before it is decoded.
	OnConsume func(*kgo.Record)
	// OnCommit is told of the offsets that the group has stored.
	OnCommit func(Offsets)
	// OnClose is called once, after the last OnCommit.
	OnClose func()
}

type producerChain struct {
	interceptors []ProducerInterceptor
	logger       *slog.Logger
}

func (c producerChain) send(raw *kgo.Record) {
	for _, i := range c.interceptors {
		if i.OnSend != nil {
			intercept(c.logger, "OnSend", func() { i.OnSend(raw) })
		}
	}
}

func (c producerChain) ack(raw *kgo.Record, err error) {
	for _, i := range c.interceptors {
		if i.OnAck != nil {
			intercept(c.logger, "OnAck", func() { i.OnAck(raw, err) })
		}
	}
}

func (c producerChain) close() {
	for _, i := range c.interceptors {
		if i.OnClose != nil {
			intercept(c.logger, "OnClose", i.OnClose)
		}
	}
}

type consumerChain struct {
	interceptors []ConsumerInterceptor
	logger       *slog.Logger
}

func (c consumerChain) consume(ctx context.Context, raw *kgo.Record) {
	if raw.Context = ctx; raw.Attrs.IsControl() {
		return
	}
	for _, i := range c.interceptors {
		if i.OnConsume != nil {
			intercept(c.logger, "OnConsume", func() { i.OnConsume(raw) })
		}
	}
}

func (c consumerChain) commit(offsets Offsets) {
	for _, i := range c.interceptors {
		if i.OnCommit != nil && len(offsets) > 0 {
			intercept(c.logger, "OnCommit", func() { i.OnCommit(offsets) })
		}
	}
}

func (c consumerChain) close() {
	for _, i := range c.interceptors {
		if i.OnClose != nil {
			intercept(c.logger, "OnClose", i.OnClose)
		}
	}
}

func intercept(logger *slog.Logger, hook string, call func()) {
	defer func() {
		if cause := recover(); cause != nil {
			logPanic(logger, "an interceptor panicked in "+hook, cause)
		}
	}()
	call()
}

// logPanic must be called while the stack still shows the panic.
func logPanic(logger *slog.Logger, message string, cause any) {
	logger.Error(message, "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
}

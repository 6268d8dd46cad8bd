package frontend

import (
	"context"
	"time"

	"github.com/troupe-broker/troupe/partitions/controller"
)

// controllerTimeout is for requests that bring no timeout of their own.
const controllerTimeout = 30 * time.Second

// administer applies commands, or with dryRun only shows what they would do.
// There is a result for each, also if the controller cannot be reached.
func (c *call) administer(commands []controller.Command, dryRun bool) []controller.Result {
	results := make([]controller.Result, len(commands))
	if dryRun {
		editor := c.node.Image().Edit()
		for i, command := range commands {
			results[i] = editor.Do(command)
		}
		return results
	}
	ctx := c.ctx
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, controllerTimeout)
		defer cancel()
	}
	applied, err := c.node.Administer(ctx, commands...)
	if err == nil {
		return applied
	}
	for i := range results {
		results[i].Err = err
	}
	return results
}

// changes collects the commands of one request, with what to do with each result.
type changes struct {
	commands []controller.Command
	reports  []func(controller.Result)
}

// add reports err at once if there is one, and otherwise queues the command.
func (ch *changes) add(command controller.Command, err error, report func(controller.Result)) {
	if err != nil {
		report(controller.Result{Err: err})
		return
	}
	ch.commands, ch.reports = append(ch.commands, command), append(ch.reports, report)
}

func (c *call) apply(ch *changes, dryRun bool) {
	for i, result := range c.administer(ch.commands, dryRun) {
		ch.reports[i](result)
	}
}

// distinct returns the first item with each key, and which keys came more than once.
func distinct[T any, K comparable](items []T, key func(T) K) (first []T, twice map[K]bool) {
	twice = make(map[K]bool, len(items))
	for _, item := range items {
		_, seen := twice[key(item)]
		if twice[key(item)] = seen; !seen {
			first = append(first, item)
		}
	}
	return first, twice
}

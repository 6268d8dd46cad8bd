package actors

import (
	"testing"
	"testing/synctest"

	"github.com/asynkron/protoactor-go/actor"
)

// scripted is a supervised actor made of a function.
type scripted struct {
	supervisor
	script func(actor.Context)
}

func (a *scripted) receive(ctx actor.Context) { a.script(ctx) }
func (*scripted) halt(any)                    {}

func TestARestartBehindAStopRevivesNobody(t *testing.T) {
	n := &Node{Config: Config{System: NewSystem()}}
	synctest.Test(t, func(t *testing.T) {
		defer n.dispatcher.stop()
		starts, posted := 0, make(chan struct{})
		child := func(ctx actor.Context) {
			if _, ok := ctx.Message().(*actor.Started); ok {
				starts++
				<-posted
			}
		}
		parent := func(ctx actor.Context) {
			if _, ok := ctx.Message().(*actor.Started); ok {
				pid := n.spawn(ctx, "child", func() supervisedActor { return &scripted{script: child} })
				ctx.Stop(pid)
				ctx.(actor.Supervisor).RestartChildren(pid)
				close(posted)
			}
		}
		n.spawn(n.System.Root, "parent", func() supervisedActor { return &scripted{script: parent} })
		if synctest.Wait(); starts != 1 {
			t.Errorf("the child started %d times", starts)
		}
	})
}

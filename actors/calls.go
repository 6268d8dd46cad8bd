package actors

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// callTimeout bounds the work that one node does for another.
const callTimeout = 5 * time.Second

var errUnreachable = errors.New("the node did not answer")

// callType says what a call asks. Those about transactions carry Kafka's own
// request for the same purpose.
type callType int32

const (
	awaitIndexCall callType = iota + 1
	writeMarkersCall
	checkTransactionCall
	quorumCall
	reportCall
)

// call asks something of another node, which sends a reply with the same id.
type call struct {
	id   int64
	kind callType
	body []byte
}

// reply has no body if the call could not be served.
type reply struct {
	id   int64
	body []byte
}

// calls are those that await their replies.
type calls struct{ waiting sync.Map }

func (c *calls) finish(r *reply) {
	if done, ok := c.waiting.LoadAndDelete(r.id); ok {
		done.(chan []byte) <- r.body
	}
}

func (n *Node) call(ctx context.Context, to int32, kind callType, body []byte) ([]byte, error) {
	id, done := rand.Int64(), make(chan []byte, 1)
	n.calls.waiting.Store(id, done)
	defer n.calls.waiting.Delete(id)
	if !n.Image().IsLive(to) {
		return nil, errUnreachable
	}
	n.send(n.peer(to).pid, &call{id, kind, body})
	for deadline := time.After(callTimeout); ; {
		current := n.metadata.current.Load()
		if !current.image.IsLive(to) {
			return nil, errUnreachable
		}
		select {
		case body := <-done:
			if body == nil {
				return nil, errUnreachable
			}
			return body, nil
		case <-current.replaced:
		case <-deadline:
			return nil, errUnreachable
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// ask sends a request to a node, which may be this one.
func (n *Node) ask(ctx context.Context, to int32, kind callType, request kmsg.Request) (kmsg.Response, error) {
	if to == n.ID {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return n.answer(ctx, request), nil
	}
	body, err := n.call(ctx, to, kind, request.AppendTo(nil))
	if err != nil {
		return nil, err
	}
	response := request.ResponseKind()
	return response, response.ReadFrom(body)
}

func (n *Node) serve(from int32, c *call) {
	ctx, cancel := context.WithTimeout(n.ctx, callTimeout)
	defer cancel()
	r := &reply{id: c.id}
	var request kmsg.Request
	switch c.kind {
	case awaitIndexCall:
		if len(c.body) == 8 && n.awaitIndex(ctx, binary.BigEndian.Uint64(c.body)) == nil {
			r.body = []byte{}
		}
	case quorumCall:
		r.body, _ = json.Marshal(n.metadata.quorum.Load()) // Plain fields cannot fail.
	case reportCall:
		r.body = n.answerReportCall(ctx, c.body)
	case writeMarkersCall:
		request = &kmsg.WriteTxnMarkersRequest{Version: writeMarkersVersion}
	case checkTransactionCall:
		request = &kmsg.AddPartitionsToTxnRequest{Version: checkTransactionVersion}
	}
	if request != nil && request.ReadFrom(c.body) == nil {
		r.body = n.answer(ctx, request).AppendTo(nil)
	}
	n.send(n.peer(from).pid, r)
}

func (n *Node) answer(ctx context.Context, request kmsg.Request) kmsg.Response {
	if markers, ok := request.(*kmsg.WriteTxnMarkersRequest); ok {
		return n.WriteMarkers(ctx, markers)
	}
	return n.answerCheck(ctx, request.(*kmsg.AddPartitionsToTxnRequest))
}

func encodeIndex(index uint64) []byte { return binary.BigEndian.AppendUint64(nil, index) }
